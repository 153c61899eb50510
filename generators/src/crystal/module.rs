//! The module above a `lib` block: its names, its exception, and how it passes each C type.

use askama::Template;
use dnnbind_headers::ir::{Item, Kind, Library, Scalar, Type};

use super::{
    block::Block,
    methods::{self, Method},
    names, roles,
    settings::TopNames,
    types::Types,
};
use crate::{describe, render};

pub(super) struct Module<'a, 'b> {
    pub library: &'a Library,
    pub name: &'b str,
    pub lib: &'b str,
    pub types: &'b Types<'a>,
    block: &'b Block<'a>,
    /// The constant that holds each over-aligned record's alignment, by the record's C name.
    alignments: Vec<(&'a str, String)>,
}

/// How a method takes a value and hands it to C.
pub(super) struct Passing {
    pub restriction: Option<String>,
    pub expression: String,
}

#[derive(Template)]
#[template(path = "crystal/templates/module.cr", escape = "none")]
struct File<'a> {
    name: &'a str,
    lib: &'a str,
    folder: &'a str,
    parts: &'a [&'a str],
    release: String,
    manual: Option<String>,
    status: Option<Status>,
    /// Each over-aligned type, with its alignment.
    aligned: Vec<(String, &'a str)>,
    methods: Vec<Method>,
}

struct Status {
    ty: String,
    success: String,
    /// Expressions for the name of `status`, and for its reason. Each may give nil.
    name: Option<String>,
    reasons: Vec<String>,
}

impl<'a, 'b> Module<'a, 'b> {
    pub fn new(
        library: &'a Library,
        top: &'b TopNames,
        block: &'b Block<'a>,
        common: &Block<'a>,
    ) -> Self {
        let own = block.alignments.iter().map(|each| (&*top.lib, each));
        let shared = common
            .alignments
            .iter()
            .map(|each| (super::SHARED_LIB, each));
        let alignments = own
            .chain(shared)
            .filter(|(_, (name, _))| block.types.index.get(name).is_some());
        Self {
            library,
            name: &top.module,
            lib: &top.lib,
            types: &block.types,
            block,
            alignments: alignments
                .map(|(lib, (name, constant))| (*name, format!("{lib}::{constant}")))
                .collect(),
        }
    }

    /// The library's entry file, which requires the `parts` in its folder.
    pub fn file(&self, parts: &[&str]) -> String {
        let info = &self.library.info;
        let aligned = self.alignments.iter();
        render(&File {
            name: self.name,
            lib: self.lib,
            folder: &info.name,
            parts,
            release: describe::release(info),
            manual: info.manual.as_deref().map(describe::plain),
            status: self.status(),
            aligned: aligned
                .map(|(name, to)| (self.named(name), &**to))
                .collect(),
            methods: methods::all(self),
        })
    }

    fn status(&self) -> Option<Status> {
        let status = self.library.info.status.as_ref()?;
        let text_of = |function: &Option<String>| {
            let name = function.as_ref()?;
            let fun = self.fun(name)?;
            Some(match self.library.function(name)?.signature.params.len() {
                1 => format!("Dnnbind.text({fun}(status))"),
                _ => format!("Dnnbind.stored_text {{ |text| {fun}(status, text) }}"),
            })
        };
        let last_error = status.last_error.as_ref().and_then(|name| self.fun(name));
        let last_error = last_error
            .map(|fun| format!("Dnnbind.written_text {{ |text, size| {fun}(text, size) }}"));
        Some(Status {
            ty: self.named(&status.ty),
            success: self.member(&status.success)?,
            name: text_of(&status.name),
            reasons: last_error
                .into_iter()
                .chain(text_of(&status.message))
                .collect(),
        })
    }

    /// Whether `ty` is a status that the module checks.
    pub fn is_status(&self, ty: &'a Type) -> bool {
        let Some(status) = &self.library.info.status else {
            return false;
        };
        let enumeration = self.types.index.definition(ty).map(|item| &item.kind);
        matches!(enumeration, Some(Kind::Enum(body)) if body.members.iter().any(|m| m.name == status.success))
    }

    /// The name of a C function's `fun` within the lib, unless it is skipped.
    pub fn fun_name(&self, c_name: &str) -> Option<&'b str> {
        self.block.funs.get(c_name).map(String::as_str)
    }

    pub fn fun(&self, c_name: &str) -> Option<String> {
        Some(format!("{}.{}", self.lib, self.fun_name(c_name)?))
    }

    /// A statement that calls a C function, and raises if it gives a bad status.
    pub fn checked_call(&self, c_name: &str, arguments: &[String]) -> Option<String> {
        let call = format!("{}{}", self.fun(c_name)?, parenthesized(arguments));
        Some(
            match self.is_status(&self.library.function(c_name)?.signature.returns) {
                true => format!("Error.check(\"{c_name}\", {call})"),
                false => call,
            },
        )
    }

    /// The qualified name of an enumerator.
    pub fn member(&self, c_name: &str) -> Option<String> {
        self.library.items.iter().find_map(|item| {
            let Kind::Enum(body) = &item.kind else {
                return None;
            };
            let at = body.members.iter().position(|each| each.name == c_name)?;
            let members = names::members(&item.name, body, &self.library.info.naming);
            Some(format!("{}::{}", self.named(&item.name), members[at]))
        })
    }

    fn named(&self, c_name: &str) -> String {
        format!("{}::{}", self.lib, self.types.names.of_type(c_name))
    }

    pub fn spell(&self, ty: &'a Type) -> String {
        self.types.spell_from_outside(self.lib, ty)
    }

    /// The type as it is in an array or behind a pointer.
    pub fn spell_stored(&self, ty: &'a Type) -> String {
        self.types.spell_stored_from_outside(self.lib, ty)
    }

    pub fn is_over_aligned(&self, ty: &'a Type) -> bool {
        let is_listed = |item: &Item| self.alignments.iter().any(|(name, _)| *name == item.name);
        self.types.index.definition(ty).is_some_and(is_listed)
    }

    pub fn is_text(&self, ty: &'a Type) -> bool {
        matches!(self.types.index.resolve(ty), Type::ConstPointer(to) if **to == Type::Scalar(Scalar::Char))
    }

    pub fn is_enum(&self, ty: &'a Type) -> bool {
        matches!(self.kind(ty), Some(Kind::Enum(_)))
    }

    fn kind(&self, ty: &'a Type) -> Option<&'a Kind> {
        self.types.index.definition(ty).map(|item| &item.kind)
    }

    /// How the variable `name` becomes a C value of type `ty`.
    pub fn passing(&self, name: &str, ty: &'a Type) -> Passing {
        let spelled = self.spell(ty);
        let restricted = |restriction: &str, expression: String| Passing {
            restriction: Some(restriction.to_owned()),
            expression,
        };
        let nilable = |helper: &str| {
            restricted(
                &format!("{spelled}?"),
                format!("Dnnbind.{helper}({name}, {spelled})"),
            )
        };
        let open = |expression| Passing {
            restriction: None,
            expression,
        };
        let resolved = self.types.index.resolve(ty);
        if self.types.first_handle(resolved).is_some()
            || matches!(self.kind(ty), Some(Kind::Handle(_)))
        {
            return nilable("handle");
        }
        match (resolved, self.types.callback(ty)) {
            (_, Some(signature)) if signature.variadic => open(format!("Dnnbind.address({name})")),
            (_, Some(_)) => nilable("callback"),
            _ if self.is_text(ty) => {
                restricted("String?", format!("Dnnbind.pointer({name}, LibC::Char)"))
            }
            _ if roles::is_integer(self.types, ty) => {
                restricted("Int", format!("{spelled}.new({name})"))
            }
            (Type::Scalar(Scalar::Float | Scalar::Double), _) => {
                restricted("Number", format!("{spelled}.new({name})"))
            }
            (Type::Pointer(_) | Type::ConstPointer(_), _) => {
                open(match roles::element(self.types, ty) {
                    Some(to) => format!("Dnnbind.pointer({name}, {})", self.spell_stored(to)),
                    None => format!("Dnnbind.address({name})"),
                })
            }
            _ => restricted(&spelled, name.to_owned()),
        }
    }
}

/// A list of arguments or parameters. The formatter wants no empty parentheses.
pub(super) fn parenthesized(items: &[String]) -> String {
    match items.is_empty() {
        true => String::new(),
        false => format!("({})", items.join(", ")),
    }
}
