//! Decides what each parameter of a C function becomes in its method.

use dnnbind_headers::ir::{
    Direction, Filled, Function, Kind, Length, Library, Param, Scalar, Type,
};

use super::types::Types;

/// Positions are those of the function's parameters.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role<'a> {
    /// The caller passes it.
    Given,
    /// The caller passes a collection of `element`, whose size goes to `count`.
    Collection { element: &'a Type, count: usize },
    /// The size of collections.
    Count,
    /// The method returns the one value that is stored through it.
    Result(&'a Type),
    /// The method makes an array of `element`, and returns it.
    Array { element: &'a Type, room: Room<'a> },
    /// The function stores through it how much of the arrays it filled.
    Tally(&'a Type),
}

/// Where the size of a returned array comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room<'a> {
    /// From `count`. The function may fill less, and say so in `tally`.
    Stated { count: usize, tally: Option<usize> },
    /// From a first call with null arrays.
    Counted { tally: usize },
    /// From a call to another function, which stores a `counter`.
    Asked {
        function: &'a str,
        counter: &'a Type,
    },
}

pub(super) fn assign<'a>(
    library: &'a Library,
    types: &Types<'a>,
    function: &'a Function,
) -> Vec<Role<'a>> {
    let params = &function.signature.params;
    let facts = Facts {
        library,
        types,
        params,
    };
    let mut roles: Vec<_> = params.iter().map(|param| facts.role(param)).collect();
    if let Some(creates) = &function.creates
        && let Type::Pointer(made) = &params[creates.param].ty
    {
        roles[creates.param] = Role::Result(made);
    }
    for role in roles.clone() {
        match role {
            Role::Collection { count, .. } => roles[count] = Role::Count,
            Role::Array {
                room:
                    Room::Stated {
                        tally: Some(tally), ..
                    }
                    | Room::Counted { tally },
                ..
            } => {
                if let Some(counter) = facts.counter(&params[tally]) {
                    roles[tally] = Role::Tally(counter);
                }
            }
            _ => {}
        }
    }
    roles
}

/// What `ty` points to, if that has a size.
pub(super) fn element<'a>(types: &Types<'a>, ty: &'a Type) -> Option<&'a Type> {
    let (Type::Pointer(to) | Type::ConstPointer(to)) = types.index.resolve(ty) else {
        return None;
    };
    let is_opaque = types
        .index
        .definition(to)
        .is_some_and(|item| item.kind == Kind::Opaque);
    (!is_opaque && *types.index.resolve(to) != Type::Void).then_some(to)
}

pub(super) fn is_integer<'a>(types: &Types<'a>, ty: &'a Type) -> bool {
    use Scalar::{Bool, Double, Float};
    matches!(types.index.resolve(ty), Type::Scalar(which) if ![Bool, Float, Double].contains(which))
}

struct Facts<'a, 'b> {
    library: &'a Library,
    types: &'b Types<'a>,
    params: &'a [Param],
}

impl<'a> Facts<'a, '_> {
    fn role(&self, param: &'a Param) -> Role<'a> {
        let Some(element) = element(self.types, &param.ty).filter(|_| !param.device) else {
            return Role::Given;
        };
        let is_out =
            param.direction == Some(Direction::Out) && matches!(param.ty, Type::Pointer(_));
        let count = match &param.length {
            Some(Length::Param(name)) => self.position(name),
            _ => None,
        };
        let count = count.filter(|at| is_integer(self.types, &self.params[*at].ty));
        if !is_out {
            return count.map_or(Role::Given, |count| Role::Collection { element, count });
        }
        if param.length.is_some() {
            let room = self.room(param, count);
            return room.map_or(Role::Given, |room| Role::Array { element, room });
        }
        // A header's `[out]` does not say whether one value is written or many. Only a profile
        // does, and a status rule shows that there is one. A lone `char` is always a buffer.
        let is_char = *self.types.index.resolve(element) == Type::Scalar(Scalar::Char);
        match self.library.info.status.is_some() && !is_char {
            true => Role::Result(element),
            false => Role::Given,
        }
    }

    fn room(&self, param: &'a Param, count: Option<usize>) -> Option<Room<'a>> {
        let tally = match &param.filled {
            Some(Filled::Param(name)) => self.position(name),
            _ => None,
        };
        let tally = tally.filter(|at| self.counter(&self.params[*at]).is_some());
        match (count, &param.filled) {
            (Some(count), _) => Some(Room::Stated { count, tally }),
            (None, Some(Filled::Function(function))) => self.ask(function, param),
            (None, _) => tally.map(|tally| Room::Counted { tally }),
        }
    }

    /// `function` must take the same parameters, with a counter in the array's place.
    fn ask(&self, function: &'a str, array: &Param) -> Option<Room<'a>> {
        let theirs = &self.library.function(function)?.signature.params;
        let pairs = self.params.iter().zip(theirs);
        let differing: Vec<_> = pairs.filter(|(a, b)| *a == array || a.ty != b.ty).collect();
        let [(_, counter)] = differing[..] else {
            return None;
        };
        let counter = self.counter(counter)?;
        (theirs.len() == self.params.len()).then_some(Room::Asked { function, counter })
    }

    /// The integer that can be stored through `param`.
    fn counter(&self, param: &'a Param) -> Option<&'a Type> {
        match &param.ty {
            Type::Pointer(to) if is_integer(self.types, to) => Some(to),
            _ => None,
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        let mut params = self.params.iter();
        params.position(|param| param.name.as_deref() == Some(name))
    }
}
