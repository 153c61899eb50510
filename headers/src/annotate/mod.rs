//! Adds what declarations cannot say: facts from the comments, then the profile's.

mod doxygen;

use std::{collections::HashSet, mem};

use crate::{
    Profile,
    ir::{Direction, Files, Function, Info, Kind, Library, Notes, Type},
    parse::Declarations,
    profile::any_matches,
};

pub(crate) fn annotate(found: Declarations, profile: &Profile, version: &str) -> Library {
    let Declarations { mut items, skipped } = found;
    let names = items.iter().flat_map(|item| item.declared_names());
    let names: HashSet<String> = names.map(str::to_owned).collect();

    for item in &mut items {
        let comment = take_facts(&mut item.notes, &item.name, &names);
        match &mut item.kind {
            Kind::Enum(body) => {
                for member in &mut body.members {
                    take_facts(&mut member.notes, &member.name, &names);
                }
            }
            Kind::Function(function) => {
                set_directions(function, &comment, profile);
                let rules = profile.functions.iter();
                for rule in rules.filter(|rule| any_matches(&rule.names, &item.name)) {
                    item.absent_on.extend(&rule.absent_on);
                }
                item.absent_on.sort();
                item.absent_on.dedup();
            }
            _ => {}
        }
    }
    Library {
        info: info(profile, version),
        items,
        skipped,
    }
}

fn info(profile: &Profile, version: &str) -> Info {
    let major = version.split('.').next().unwrap_or(version);
    Info {
        name: profile.name.clone(),
        title: profile.title.clone(),
        version: version.to_owned(),
        manual: profile.manual.clone(),
        status: profile.status.clone(),
        files: Files {
            linux: profile.files.linux.replace("{major}", major),
            windows: profile.files.windows.replace("{major}", major),
        },
        naming: profile.naming.clone(),
    }
}

/// Moves the comment out of `notes`, leaving its facts.
fn take_facts(notes: &mut Notes, own_name: &str, names: &HashSet<String>) -> String {
    let comment = mem::take(&mut notes.comment);
    notes.since = doxygen::since(&comment).map(str::to_owned);
    if let Some(advice) = doxygen::deprecation(&comment) {
        notes.deprecated = true;
        let named = doxygen::replacement(advice);
        let known = named.filter(|name| *name != own_name && names.contains(*name));
        notes.replacement = known.map(str::to_owned);
    }
    comment
}

fn set_directions(function: &mut Function, comment: &str, profile: &Profile) {
    let documented = doxygen::directions(comment);
    for param in &mut function.signature.params {
        let rule = profile
            .parameters
            .iter()
            .rfind(|rule| rule.applies_to(param));
        let stated = param.name.as_deref().and_then(|name| documented.get(name));
        // A named type may be a handle, whose object the function can change.
        let implied = match param.ty {
            Type::Scalar(_) | Type::ConstPointer(_) | Type::Callback(_) => Some(Direction::In),
            _ => None,
        };
        param.direction = rule
            .map(|rule| rule.direction)
            .or(stated.copied())
            .or(implied);
    }
}
