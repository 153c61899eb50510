//! The names of an earlier binding, kept so that code written for it still compiles.
//!
//! Its rule was to drop the prefix and put the rest in camel case, with `X_` for a leading `_`.

use askama::Template;
use dnnbind_headers::ir::{Enum, Kind, Library, Naming, Type};

use super::{block::Block, names};
use crate::render;
use crate::words::Words;

#[derive(Template)]
#[template(path = "crystal/templates/old_names.cr", escape = "none")]
struct File<'a> {
    lib: &'a str,
    aliases: Vec<Renamed>,
    constants: Vec<Renamed>,
    /// The enums of those constants.
    enums: Vec<String>,
    /// Each with the name of its record.
    fields: Vec<(String, Renamed)>,
}

struct Renamed {
    old: String,
    new: String,
}

/// Whether the name starts with `_` once its prefix is gone, and its words.
fn split(name: &str, naming: &Naming) -> (bool, Words) {
    let mut stripped = naming
        .old
        .prefixes
        .iter()
        .filter_map(|p| name.strip_prefix(p));
    let rest = stripped.next().unwrap_or(name);
    (rest.starts_with('_'), Words::of(rest, &Naming::default()))
}

fn camel(name: &str, naming: &Naming) -> String {
    let (underscore, words) = split(name, naming);
    let name = words.run_together();
    match underscore || !name.starts_with(|c: char| c.is_ascii_uppercase()) {
        true => format!("X_{name}"),
        false => name,
    }
}

pub(super) fn of_type(name: &str, naming: &Naming) -> Option<String> {
    let is_old = naming.old.types.iter().any(|old| old == name);
    is_old.then(|| camel(name, naming))
}

/// The old and new name of each member for which they differ.
pub(super) fn of_members(owner: &str, body: &Enum, naming: &Naming) -> Vec<(String, String)> {
    if of_type(owner, naming).is_none() {
        return Vec::new();
    }
    let new_names = names::members(owner, body, naming);
    let mut scope = names::Scope::reserving(&new_names.join(" "));
    let old_names = body.members.iter().map(|each| camel(&each.name, naming));
    let pairs = old_names.zip(new_names);
    pairs.filter(|(old, _)| scope.try_claim(old)).collect()
}

/// All the old names but those of members, which Crystal cannot add to an enum afterwards.
pub(super) fn file(library: &Library, lib: &str, block: &mut Block) -> String {
    let naming = &library.info.naming;
    let mut file = File {
        lib,
        aliases: Vec::new(),
        constants: Vec::new(),
        enums: Vec::new(),
        fields: Vec::new(),
    };
    let index = dnnbind_headers::ir::Index::new(&library.items);
    let names = &mut block.types.names;
    for item in library.items.iter().filter(|item| item.kind.is_type()) {
        let Some(old) = of_type(&item.name, naming) else {
            continue;
        };
        let owner = names.of_type(&item.name).to_owned();
        if names.scope.try_claim(&old) {
            let new = owner.clone();
            file.aliases.push(Renamed { old, new });
        }
        if let Kind::Enum(body) = &item.kind {
            let members = of_members(&item.name, body, naming);
            file.enums.extend(members.first().map(|_| owner.clone()));
            for (old, new) in members {
                if names.scope.try_claim(&old) {
                    let new = format!("{owner}::{new}");
                    file.constants.push(Renamed { old, new });
                }
            }
        }
        let ty = Type::Named(item.name.clone());
        if let Some(definition) = index.definition(&ty)
            && let Kind::Record(record) = &definition.kind
        {
            let new_names = names::fields(record, naming);
            for (field, new) in record.fields.iter().zip(new_names.clone()) {
                let (underscore, words) = split(&field.name, naming);
                let old = format!("{}{}", if underscore { "_" } else { "" }, words.snake());
                if !new_names.contains(&old) && !names::is_keyword(&old) {
                    let owner = names.of_type(&definition.name).to_owned();
                    file.fields.push((owner, Renamed { old, new }));
                }
            }
        }
    }
    render(&file)
}
