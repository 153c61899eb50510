//! The statements by which a method prepares its arguments, calls C, and collects the results.

use std::collections::BTreeMap;

use dnnbind_headers::ir::{Direction, Function, Item, Param, Scalar, Type};

use super::{
    module::{Module, Passing, parenthesized},
    names::{self, Scope},
    roles::{self, Role, Room},
};

/// One of the values that a method returns.
pub(super) struct Returned {
    pub label: String,
    pub ty: String,
    pub expression: String,
}

/// A call to a C function, with all that leads up to it.
pub(super) struct Call<'a, 'm> {
    pub module: &'m Module<'a, 'm>,
    pub item: &'a Item,
    pub function: &'a Function,
    roles: Vec<Role<'a>>,
    /// The variable for each of the function's parameters.
    pub names: Vec<String>,
    scope: Scope,
    pub params: Vec<String>,
    pub arguments: Vec<String>,
    pub statements: Vec<String>,
    pub returned: Vec<Returned>,
}

impl<'a, 'm> Call<'a, 'm> {
    pub fn new(module: &'m Module<'a, 'm>, item: &'a Item, function: &'a Function) -> Self {
        let mut scope = Scope::default();
        let mut call = Self {
            module,
            item,
            function,
            roles: roles::assign(module.library, module.types, function),
            names: names::params(&function.signature, &module.library.info.naming, &mut scope),
            scope,
            params: Vec::new(),
            arguments: Vec::new(),
            statements: Vec::new(),
            returned: Vec::new(),
        };
        call.measure_collections();
        for (at, param) in function.signature.params.iter().enumerate() {
            let argument = call.add_param(at, param);
            call.arguments.push(argument);
        }
        if function.signature.variadic {
            let rest = format!("*{}", call.scope.claim(["rest".to_owned()]));
            call.params.push(rest.clone());
            call.arguments.push(rest);
        }
        call.make_arrays();
        call.invoke();
        call
    }

    fn measure_collections(&mut self) {
        let mut sharing: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for (role, name) in self.roles.iter().zip(&self.names) {
            if let Role::Collection { count, .. } = role {
                sharing
                    .entry(*count)
                    .or_default()
                    .push(format!("{name}: {name}"));
            }
        }
        for (count, collections) in sharing {
            let (name, collections) = (&self.names[count], collections.join(", "));
            self.statements
                .push(format!("{name} = Dnnbind.common_size({collections})"));
        }
    }

    /// Gives the C function's argument.
    fn add_param(&mut self, at: usize, param: &'a Param) -> String {
        let (module, name) = (self.module, self.names[at].clone());
        let passing = match self.roles[at] {
            Role::Given => self.given(&name, param),
            Role::Collection { element, .. } => self.collection(&name, param, element),
            Role::Count => return module.passing(&name, &param.ty).expression,
            Role::Array { element, room } => {
                self.return_array(&name, param, element, room);
                return format!("{name}.to_unsafe");
            }
            // A copy would lose the alignment that later calls need.
            Role::Result(ty) if module.is_over_aligned(ty) => {
                let ty = module.spell(ty);
                self.statements
                    .push(format!("{name} = aligned({ty}).to_unsafe"));
                self.give(&name, format!("Pointer({ty})"), name.clone());
                return name;
            }
            Role::Result(ty) | Role::Tally(ty) => {
                let spelled = module.spell_stored(ty);
                self.statements
                    .push(format!("{name} = Dnnbind.zeroed({spelled})"));
                match self.roles[at] {
                    Role::Tally(_) => {}
                    _ if module.is_text(ty) => {
                        self.give(&name, "String".into(), format!("Dnnbind.text({name}).to_s"))
                    }
                    _ => self.give(&name, spelled, name.clone()),
                }
                return format!("pointerof({name})");
            }
        };
        self.params.push(match passing.restriction {
            Some(restriction) => format!("{name} : {restriction}"),
            None => name,
        });
        passing.expression
    }

    fn give(&mut self, label: &str, ty: String, expression: String) {
        let label = format!("`{label}`");
        self.returned.push(Returned {
            label,
            ty,
            expression,
        });
    }

    fn given(&self, name: &str, param: &'a Param) -> Passing {
        let module = self.module;
        let mut passing = module.passing(name, &param.ty);
        // C passes sets of enumerators as plain integers.
        if passing.restriction.as_deref() == Some("Int")
            && (name.ends_with("flags") || name == "mask")
        {
            passing.restriction = Some("Int | Enum".to_owned());
        }
        if let Some(element) = roles::element(module.types, &param.ty)
            && param.length.is_none()
            && !param.device
            && (self.is_destroyer()
                || is_read_only(param) && module.types.index.record(element).is_some())
            && !module.is_over_aligned(element)
        {
            passing.expression = format!(
                "Dnnbind.reference({name}, {})",
                module.spell_stored(element)
            );
        }
        passing
    }

    fn is_destroyer(&self) -> bool {
        let mut pairs = self
            .module
            .library
            .functions()
            .flat_map(|(_, f)| Some((f, f.creates.as_ref()?)));
        pairs.any(|(maker, creates)| {
            creates.destroy == self.item.name && takes_pointer(maker, creates.param, self.function)
        })
    }

    fn collection(&mut self, name: &str, param: &'a Param, element: &'a Type) -> Passing {
        let (module, spelled) = (self.module, self.module.spell_stored(element));
        // Converting the items would make a copy, and what C writes would be lost.
        if !is_read_only(param) || module.types.callback(element).is_some() {
            return Passing {
                restriction: Some(format!("Slice({spelled}) | Array({spelled}) | Nil")),
                expression: format!("Dnnbind.pointer({name}, {spelled})"),
            };
        }
        let variable = self.scope.claim([format!("{name}_item")]);
        let mut item = module.passing(&variable, element);
        if module.is_enum(element) {
            item.restriction = Some(format!("{spelled} | Symbol"));
            item.expression = format!("Dnnbind.member({variable}, {spelled})");
        }
        Passing {
            restriction: Some(match item.restriction {
                Some(each) => format!("Indexable({})?", each.trim_end_matches('?')),
                None => "Indexable?".to_owned(),
            }),
            expression: format!(
                "Dnnbind.elements({name}, {spelled}) {{ |{variable}| {} }}",
                item.expression
            ),
        }
    }

    fn return_array(&mut self, name: &str, param: &Param, element: &'a Type, room: Room) {
        let filled = match room {
            Room::Stated {
                tally: Some(tally), ..
            }
            | Room::Counted { tally } => {
                format!("Dnnbind.first({name}, {})", self.names[tally])
            }
            _ => name.to_owned(),
        };
        let (ty, expression) = match *element == Type::Scalar(Scalar::Char) {
            true if param.binary => ("Bytes".to_owned(), filled),
            true => ("String".to_owned(), format!("Dnnbind.terminated({filled})")),
            false => (
                format!("Array({})", self.module.spell_stored(element)),
                filled + ".to_a",
            ),
        };
        self.give(name, ty, expression);
    }

    fn make_arrays(&mut self) {
        let mut has_counted = false;
        for (at, role) in self.roles.clone().into_iter().enumerate() {
            let Role::Array { element, room } = role else {
                continue;
            };
            let size = match room {
                Room::Stated { count, .. } => self.names[count].clone(),
                Room::Counted { tally } => {
                    if !has_counted {
                        self.call_without_arrays(&self.item.name, at, "nil");
                    }
                    has_counted = true;
                    self.names[tally].clone()
                }
                Room::Asked { function, counter } => {
                    let size = self.scope.claim([format!("{}_size", self.names[at])]);
                    let counter = self.module.spell(counter);
                    self.statements
                        .push(format!("{size} = Dnnbind.zeroed({counter})"));
                    self.call_without_arrays(function, at, &format!("pointerof({size})"));
                    size
                }
            };
            let (name, element) = (&self.names[at], self.module.spell_stored(element));
            self.statements
                .push(format!("{name} = Dnnbind.room({size}, {element})"));
        }
    }

    /// Calls `function` with `stand_in` for the array at `at`, and null for any other.
    fn call_without_arrays(&mut self, function: &str, at: usize, stand_in: &str) {
        let mut arguments = self.arguments.clone();
        for (argument, role) in arguments.iter_mut().zip(&self.roles) {
            if matches!(role, Role::Array { .. }) {
                *argument = "nil".to_owned();
            }
        }
        arguments[at] = stand_in.to_owned();
        self.statements
            .extend(self.module.checked_call(function, &arguments));
    }

    fn invoke(&mut self) {
        let (module, c_name, returns) = (
            self.module,
            &self.item.name,
            &self.function.signature.returns,
        );
        let is_status = module.is_status(returns);
        let pending = self.function.pending.as_ref().filter(|_| is_status);
        let pending = pending.and_then(|name| module.member(name));
        if pending.is_none() && (is_status || *module.types.index.resolve(returns) == Type::Void) {
            return self
                .statements
                .extend(module.checked_call(c_name, &self.arguments));
        }
        let result = self.scope.claim(["result".to_owned()]);
        let fun = module.fun(c_name).unwrap_or_default();
        self.statements.push(format!(
            "{result} = {fun}{}",
            parenthesized(&self.arguments)
        ));
        let mut label = "the function's result".to_owned();
        let (ty, expression) = match pending {
            Some(pending) => {
                self.statements.push(format!(
                    "Error.check(\"{c_name}\", {result}) unless {result} == {pending}"
                ));
                label = format!("false for `{pending}`, and true for success");
                ("Bool".to_owned(), format!("{result} != {pending}"))
            }
            None if module.is_text(returns) => {
                ("String".to_owned(), format!("Dnnbind.text({result}).to_s"))
            }
            None => (module.spell(returns), result),
        };
        self.returned.insert(
            0,
            Returned {
                label,
                ty,
                expression,
            },
        );
    }
}

fn is_read_only(param: &Param) -> bool {
    matches!(param.ty, Type::ConstPointer(_)) || param.direction == Some(Direction::In)
}

/// Whether `destroyer` takes a pointer to what `maker` stores through its parameter `at`.
pub(super) fn takes_pointer(maker: &Function, at: usize, destroyer: &Function) -> bool {
    let taken = destroyer.signature.params.first();
    taken.is_some_and(|taken| taken.ty == maker.signature.params[at].ty)
}
