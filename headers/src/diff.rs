//! What changed between two releases of a library.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::ir::{Index, Item, Kind, Library, Notes, PerTarget, Signature, Target, Type, Value};

/// The ways in which something changes, breaking ones first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Change {
    /// It is gone.
    Removed,
    /// A constant or enumerator has another value.
    Renumbered,
    /// It has another type, signature or link name.
    ReTyped,
    /// A record has another size, alignment or set of fields.
    ReLaidOut,
    /// It has become deprecated.
    Deprecated,
    /// It is new.
    Added,
}

/// One difference.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// How it changed.
    pub change: Change,
    /// Whether a program built for the old release can fail with the new one.
    pub breaking: bool,
    /// `function`, `enumerator`, `constant`, `type` or `bit-field`.
    pub what: &'static str,
    /// Its C name.
    pub name: String,
    /// What it was, where that changed.
    pub old: Option<String>,
    /// What it is.
    pub new: Option<String>,
}

/// The aspects of one name that can change.
#[derive(Default)]
struct Entry {
    what: &'static str,
    deprecated: bool,
    value: Option<String>,
    ty: Option<String>,
    layout: Option<String>,
}

/// Every difference, breaking ones first.
///
/// Types are compared with typedefs looked through, so a renamed tag or parameter is no change.
/// A new value of one of the new release's `counters` is reported, but not as breaking.
pub fn diff(old: &Library, new: &Library) -> Vec<Difference> {
    let (before, after) = (entries(old), entries(new));
    let is_counter = |name: &str| {
        new.info
            .naming
            .counters
            .iter()
            .any(|pattern| wildmatch::WildMatch::new(pattern).matches(name))
    };
    let mut all = Vec::new();
    let mut add =
        |change, name: &str, entry: &Entry, old: &Option<String>, new: &Option<String>| {
            let is_expected = change == Change::Renumbered && is_counter(name);
            all.push(Difference {
                change,
                breaking: change < Change::Deprecated && !is_expected,
                what: entry.what,
                name: name.to_owned(),
                old: old.clone(),
                new: new.clone(),
            });
        };
    for (name, was) in &before {
        let Some(is) = after.get(name) else {
            add(Change::Removed, name, was, &None, &None);
            continue;
        };
        for (change, old, new) in [
            (Change::Renumbered, &was.value, &is.value),
            (Change::ReTyped, &was.ty, &is.ty),
            (Change::ReLaidOut, &was.layout, &is.layout),
        ] {
            if old != new {
                add(change, name, is, old, new);
            }
        }
        if is.deprecated && !was.deprecated {
            add(Change::Deprecated, name, is, &None, &None);
        }
    }
    for (name, is) in after.iter().filter(|(name, _)| !before.contains_key(*name)) {
        add(Change::Added, name, is, &None, &None);
    }
    all.sort_by_key(|each| (!each.breaking, each.change, each.what));
    all
}

fn entries(library: &Library) -> BTreeMap<&str, Entry> {
    let speller = Speller::new(library);
    let mut entries = BTreeMap::new();
    let entry = |what, notes: &Notes| Entry {
        what,
        deprecated: notes.deprecated,
        ..Entry::default()
    };
    for item in &library.items {
        let mut own = entry("type", &item.notes);
        match &item.kind {
            Kind::Function(function) => {
                own.what = "function";
                own.ty = Some(speller.signature(&function.link_name, &function.signature));
            }
            Kind::Constant(constant) => {
                own.what = "constant";
                own.value = Some(per_target(&constant.value, value));
            }
            _ => (own.ty, own.layout) = speller.definition(item),
        }
        if let Kind::Enum(body) = &item.kind {
            for member in &body.members {
                let value = Some(member.value.0.to_string());
                entries.insert(
                    &*member.name,
                    Entry {
                        value,
                        ..entry("enumerator", &member.notes)
                    },
                );
            }
        }
        // A tag that has a typedef is compared under that.
        if !item.kind.is_type()
            || speller.preferred(item) == item.name
            || matches!(item.kind, Kind::Typedef(_))
        {
            entries.insert(&*item.name, own);
        }
    }
    // The IR holds a bit-field's place only in the reason why it is skipped.
    for field in library
        .skipped
        .iter()
        .filter(|each| each.name.contains('.'))
    {
        let layout = Some(field.reason.clone());
        entries.insert(
            &field.name,
            Entry {
                what: "bit-field",
                layout,
                ..Entry::default()
            },
        );
    }
    entries
}

fn value(value: &Value) -> String {
    match value {
        Value::Integer(integer) => integer.0.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::String(text) => format!("{text:?}"),
        Value::Pointer(address) => address.to_string(),
    }
}

fn per_target<T>(facts: &PerTarget<T>, show: impl Fn(&T) -> String) -> String {
    match facts {
        PerTarget::All(fact) => show(fact),
        _ => Target::ALL
            .map(|target| format!("{} on {target}", show(facts.on(target))))
            .join("; "),
    }
}

/// Writes types as C does, by names that survive a release's renaming of tags and versions.
struct Speller<'a> {
    index: Index<'a>,
    /// The shortest typedef of each enum or record that has one.
    preferred: BTreeMap<&'a str, &'a str>,
}

impl<'a> Speller<'a> {
    fn new(library: &'a Library) -> Self {
        let index = Index::new(&library.items);
        let mut preferred: BTreeMap<&str, &str> = BTreeMap::new();
        for item in &library.items {
            if let Kind::Typedef(ty) = &item.kind
                && let Some(target) = index.definition(ty)
                && matches!(target.kind, Kind::Enum(_) | Kind::Record(_))
            {
                let name = preferred.entry(&target.name).or_insert(&item.name);
                *name = std::cmp::min_by_key(*name, &item.name, |name| name.len());
            }
        }
        Self { index, preferred }
    }

    fn preferred(&self, item: &'a Item) -> &'a str {
        self.preferred
            .get(item.name.as_str())
            .unwrap_or(&item.name.as_str())
    }

    /// What a type item is, and its layout if it has fields.
    fn definition(&self, item: &'a Item) -> (Option<String>, Option<String>) {
        let ty = match &item.kind {
            Kind::Typedef(ty) => match self.index.definition(ty) {
                Some(target) => return self.definition(target),
                None => self.spell(ty),
            },
            Kind::Handle(_) => "handle".to_owned(),
            Kind::Callback(signature) => self.signature("(*)", signature),
            Kind::Enum(body) => format!("enum of {} bytes", body.repr.size(Target::LinuxX86_64)),
            Kind::Record(record) => {
                let layout = per_target(&record.layout, |layout| {
                    let fields = record.fields.iter().zip(&layout.offsets);
                    let fields = fields.map(|(f, offset)| {
                        format!(", {} {} at {offset}", self.spell(&f.ty), f.name)
                    });
                    format!(
                        "{} bytes aligned to {}{}",
                        layout.size,
                        layout.align,
                        fields.collect::<String>()
                    )
                });
                return (
                    Some(if record.union { "union" } else { "struct" }.into()),
                    Some(layout),
                );
            }
            _ => "opaque".to_owned(),
        };
        (Some(ty), None)
    }

    fn signature(&self, name: &str, signature: &'a Signature) -> String {
        let params = signature.params.iter().map(|param| self.spell(&param.ty));
        let params: Vec<_> = params
            .chain(signature.variadic.then(|| "...".into()))
            .collect();
        format!(
            "{} {name}({})",
            self.spell(&signature.returns),
            params.join(", ")
        )
    }

    fn spell(&self, ty: &'a Type) -> String {
        match self.index.resolve(ty) {
            Type::Void => "void".to_owned(),
            Type::Scalar(scalar) => format!("{scalar:?}").to_lowercase(),
            Type::Named(name) => self
                .index
                .get(name)
                .map_or(name.as_str(), |item| self.preferred(item))
                .to_owned(),
            Type::Pointer(inner) => format!("{} *", self.spell(inner)),
            Type::ConstPointer(inner) => format!("{} const *", self.spell(inner)),
            Type::Array { of, len } => format!("{}[{len}]", self.spell(of)),
            Type::Callback(signature) => self.signature("(*)", signature),
        }
    }
}
