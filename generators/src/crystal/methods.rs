//! The methods of a module: one for each function, and a block form for each that creates.

use super::{
    call::{Call, Returned, takes_pointer},
    module::{Module, parenthesized},
    types,
};
use crate::describe;

pub(super) struct Method {
    pub doc: Vec<String>,
    /// A string literal.
    pub deprecation: Option<String>,
    pub head: String,
    pub body: Vec<String>,
}

pub(super) fn all(module: &Module) -> Vec<Method> {
    let mut methods = Vec::new();
    for (item, function) in module.library.functions() {
        if module.fun(&item.name).is_none() {
            continue;
        }
        let call = Call::new(module, item, function);
        for c_name in item.declared_names() {
            let name = module.fun_name(c_name).unwrap_or_default();
            methods.push(call.plain_form(c_name, name));
            methods.extend(call.block_form(name));
        }
    }
    methods
}

impl Call<'_, '_> {
    fn list(&self, part: impl Fn(&Returned) -> &String) -> String {
        let parts: Vec<_> = self.returned.iter().map(|each| &**part(each)).collect();
        parts.join(", ")
    }

    fn plain_form(&self, c_name: &str, name: &str) -> Method {
        let (types, values) = (
            self.list(|each| &each.ty),
            self.list(|each| &each.expression),
        );
        let (ty, last) = match self.returned.len() {
            0 => ("Nil".to_owned(), None),
            1 => (types, Some(values)),
            _ => (format!("Tuple({types})"), Some(format!("{{{values}}}"))),
        };
        let summary = match c_name == self.item.name {
            true => describe::item(self.item),
            false => format!("`{c_name}` is another name for `{}`.", self.item.name),
        };
        let mut doc: Vec<_> = summary.lines().map(str::to_owned).collect();
        if !self.returned.is_empty() {
            doc.extend([
                String::new(),
                format!("Returns {}.", self.list(|each| &each.label)),
            ]);
        }
        Method {
            doc,
            deprecation: self.deprecation(),
            head: format!("{name}{} : {ty}", parenthesized(&self.params)),
            body: self.statements.iter().cloned().chain(last).collect(),
        }
    }

    /// It repeats the plain form, because calling a deprecated one would warn a second time.
    fn block_form(&self, name: &str) -> Option<Method> {
        let creates = self.function.creates.as_ref()?;
        let destroyer = self.module.library.function(&creates.destroy)?;
        let made = match takes_pointer(self.function, creates.param, destroyer) {
            true => self.arguments[creates.param].clone(),
            false => self.names[creates.param].clone(),
        };
        let destroy = self.module.checked_call(&creates.destroy, &[made])?;
        let params: Vec<_> = self
            .params
            .iter()
            .cloned()
            .chain(["&".to_owned()])
            .collect();
        let ending = [
            format!("Dnnbind.scoped(Proc(Nil).new {{ {destroy} }}) do"),
            format!("  yield {}", self.list(|each| &each.expression)),
            "end".to_owned(),
        ];
        Some(Method {
            doc: vec![format!(
                "Yields what `{}` makes, and then calls `{}`, even if the block raises. Returns the block's value.",
                self.item.name, creates.destroy
            )],
            deprecation: self.deprecation(),
            head: format!("{name}{}", parenthesized(&params)),
            body: self.statements.iter().cloned().chain(ending).collect(),
        })
    }

    fn deprecation(&self) -> Option<String> {
        let notes = &self.item.notes;
        let advice = match notes.replacement.as_deref() {
            Some(c_name) => match self.module.fun_name(c_name) {
                Some(name) => format!("Use `{}.{name}`.", self.module.name),
                None => format!("Use `{c_name}`."),
            },
            None => format!(
                "{} deprecates it.",
                describe::release(&self.module.library.info)
            ),
        };
        notes.deprecated.then(|| types::string(&advice))
    }
}
