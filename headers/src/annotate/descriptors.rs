//! Describes the kinds of descriptor: by their comments, then by the profile's rules.

use std::collections::HashMap;

use super::{attribute_list, doxygen};
use crate::{
    ir::{
        Attribute, DescriptorKind, Descriptors, Index, Item, Member, Tag, Type, Untyped,
        version_numbers,
    },
    profile::{Affixes, DescriptorRules},
};

/// The `items` must still have their comments. `preambles` are those above enumerators.
pub(super) fn describe(
    items: &[Item],
    preambles: &HashMap<String, String>,
    rules: &DescriptorRules,
    version: &str,
) -> Option<Descriptors> {
    let index = Index::new(items);
    index.get(&rules.handle)?;
    let since = rules.since.as_deref().unwrap_or_default();
    if !version.is_empty() && version_numbers(version) < version_numbers(since) {
        return None;
    }

    let tags = members(items, &rules.tags).filter_map(|(member, stem)| {
        let first_word = attribute_list::words(&member.notes.comment).next();
        let stated = first_word.filter(|word| index.get(word).is_some());
        let chosen = rules.types.get(&member.name).cloned();
        Some(Tag {
            name: member.name.clone(),
            stem: stem.to_owned(),
            ty: chosen.or(stated.map(|name| Type::Named(name.to_owned())))?,
        })
    });
    let mut found = Descriptors {
        handle: rules.handle.clone(),
        tags: tags.collect(),
        kinds: Vec::new(),
        untyped: Vec::new(),
    };

    let (mut stated, mut prefixes) = (HashMap::new(), Vec::new());
    for (at, (member, stem)) in members(items, &rules.kinds).enumerate() {
        let name = &member.name;
        let comment = preambles.get(name).map(|text| doxygen::without_marks(text));
        for (attribute, entry) in attribute_list::entries(&comment.unwrap_or_default(), rules) {
            if !entry.tags.is_empty() {
                stated.entry(attribute.to_owned()).or_insert(entry);
            }
        }
        let listed = rules.prefixes.iter().filter(|(_, kind)| *kind == name);
        prefixes.extend(listed.map(|(prefix, _)| (prefix.clone(), at)));
        prefixes.push((format!("{}{stem}_", rules.attributes.start), at));
        let family = rules.families.iter().find(|(_, kinds)| kinds.matches(name));
        found.kinds.push(DescriptorKind {
            name: name.clone(),
            stem: rules.stems.get(name).map_or(stem, |s| s).to_owned(),
            family: family.map(|(family, _)| family.clone()),
            attributes: Vec::new(),
        });
    }

    for (member, whole_stem) in members(items, &rules.attributes) {
        let name = &member.name;
        let owners = prefixes.iter().filter(|(p, _)| name.starts_with(p));
        let owner = owners.max_by_key(|(prefix, _)| prefix.len());
        let mut entry = stated.remove(name).unwrap_or_default();
        // The comments list alternatives in any order, and the first one gets the plain name.
        (entry.tags).sort_by_key(|name| found.tags.iter().position(|tag| tag.name == *name));
        let mut attribute = Attribute {
            name: name.clone(),
            stem: name[owner.map_or(0, |(prefix, _)| prefix.len())..].to_owned(),
            tags: entry.tags,
            of: entry.of,
            count: entry.count,
            access: entry.access,
        };
        let mut reason = None;
        for rule in rules.rules.iter().filter(|r| r.names.matches(whole_stem)) {
            rule.apply(&mut attribute);
            reason = rule.untyped.clone().or(reason);
        }
        let mut tags = attribute.tags.iter().flat_map(|name| found.tag(name));
        if !tags.any(|tag| found.is_descriptor(tag)) {
            attribute.of = None;
        }
        match (owner, reason.or_else(|| found.flaw(&attribute))) {
            (Some((_, at)), None) => found.kinds[*at].attributes.push(attribute),
            (_, reason) => found.untyped.push(Untyped {
                name: attribute.name,
                reason: reason.unwrap_or_else(|| "its kind of descriptor is not known".into()),
            }),
        }
    }
    Some(found)
}

/// The enumerators that are named so, each with its stem.
fn members<'a>(
    items: &'a [Item],
    affixes: &'a Affixes,
) -> impl Iterator<Item = (&'a Member, &'a str)> {
    let all = items.iter().flat_map(Item::members);
    all.filter_map(|member| Some((member, affixes.stem(&member.name)?)))
}
