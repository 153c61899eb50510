//! What each parameter of a function becomes. Whatever is not understood stays a raw pointer.

use dnnbind_headers::ir::{Direction, Function, Item, Kind, Length, Param, Scalar, Type};

use super::names::Names;

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// A number, an enum or a plain struct.
    Value,
    /// A reference to an owning type.
    Object { item: &'a Item, written: bool },
    /// An owning type, which the call destroys.
    Consumed(&'a Item),
    /// An owning type, which is returned.
    Created(&'a Item),
    /// A returned value of this type.
    Returned(&'a Type),
    /// A slice, whose length goes to the parameter at `count`.
    Slice {
        of: &'a Type,
        written: bool,
        count: usize,
    },
    /// The length of some slices.
    Count,
    /// As in C.
    Raw,
}

pub(super) struct Argument<'a> {
    pub param: &'a Param,
    pub name: proc_macro2::Ident,
    pub role: Role<'a>,
}

pub(super) fn assign<'a>(names: &Names<'a>, item: &Item, f: &'a Function) -> Vec<Argument<'a>> {
    let params = &f.signature.params;
    // A function that is given a stream works on the device, where its pointers may well point.
    let takes_foreign_handle = params.iter().any(|param| {
        let kind = names.index.definition(&param.ty).map(|item| &item.kind);
        matches!(kind, Some(Kind::Handle(_))) && names.object(&param.ty).is_none()
    });
    let role = |at: usize, param: &'a Param| {
        if let Some(object) = names.object(&param.ty) {
            if names.destroyer(object) == Some(&item.name) {
                return Role::Consumed(object);
            }
            // Only the signature's look depends on this guess: no owning type is `Sync`.
            let is_setter = at == 0 && item.name.contains("Set");
            let written = param.direction.map_or(is_setter, |_| is_out(param));
            return Role::Object {
                item: object,
                written,
            };
        }
        match &param.ty {
            Type::Pointer(made) if f.creates.as_ref().is_some_and(|c| c.param == at) => {
                names.object(made).map_or(Role::Raw, Role::Created)
            }
            _ if param.device || takes_foreign_handle && !names.is_plain(&param.ty) => Role::Raw,
            Type::Pointer(to) | Type::ConstPointer(to) => pointer(names, params, param, to),
            ty if names.is_plain(ty) || *ty == Type::Scalar(Scalar::Bool) => Role::Value,
            _ => Role::Raw,
        }
    };

    let mut arguments: Vec<Argument> = Vec::new();
    for (at, param) in params.iter().enumerate() {
        let name = param.name.as_deref().map(|name| names.local(name));
        let is_free = |name: &_| arguments.iter().all(|other| other.name != *name);
        let name = name.filter(is_free);
        arguments.push(Argument {
            param,
            name: name.unwrap_or_else(|| quote::format_ident!("argument{}", at + 1)),
            role: role(at, param),
        });
    }
    for at in 0..arguments.len() {
        if let Role::Slice { count, .. } = arguments[at].role {
            arguments[count].role = Role::Count;
        }
    }
    arguments
}

fn is_out(param: &Param) -> bool {
    matches!(param.direction, Some(Direction::Out | Direction::InOut))
}

fn pointer<'a>(names: &Names<'a>, all: &[Param], param: &Param, to: &'a Type) -> Role<'a> {
    let written = matches!(param.ty, Type::Pointer(_));
    match &param.length {
        Some(Length::Param(count)) if names.is_plain(to) => {
            let is_count =
                |p: &Param| p.name.as_ref() == Some(count) && matches!(p.ty, Type::Scalar(_));
            let slice = |count| Role::Slice {
                of: to,
                written,
                count,
            };
            all.iter().position(is_count).map_or(Role::Raw, slice)
        }
        None if written && param.direction == Some(Direction::Out) && is_single(names, to) => {
            Role::Returned(to)
        }
        _ => Role::Raw,
    }
}

/// Whether a pointer to it that has no length can be taken to mean one of them. Text cannot.
fn is_single<'a>(names: &Names<'a>, ty: &'a Type) -> bool {
    let kind = names.index.definition(ty).map(|item| &item.kind);
    let is_address = matches!(ty, Type::Pointer(_) | Type::ConstPointer(_))
        || matches!(kind, Some(Kind::Handle(_) | Kind::Callback(_)));
    is_address || names.is_plain(ty) && *ty != Type::Scalar(Scalar::Char)
}
