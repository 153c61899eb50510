//! What a release has lost since older ones.

use std::collections::HashSet;

use crate::{
    Profile,
    ir::{Kind, Library, Removed},
};

/// Fills `library.removed` from `older` releases of it, given oldest first.
pub fn record_removals(library: &mut Library, older: &[&Library], profile: &Profile) {
    let current: HashSet<_> = library
        .items
        .iter()
        .flat_map(|i| i.declared_names())
        .collect();
    let mut seen = current.clone();
    let mut removed = Vec::new();
    let mut successor = library.info.major();
    for release in older.iter().rev() {
        for name in values(release).filter(|name| seen.insert(name)) {
            let replacement = profile.replacements.get(name);
            removed.push(Removed {
                name: name.to_owned(),
                in_version: successor.to_owned(),
                replacement: replacement
                    .filter(|new| current.contains(new.as_str()))
                    .cloned(),
            });
        }
        successor = release.info.major();
    }
    library.removed = removed;
}

/// The names of the functions, constants and enumerators.
fn values(library: &Library) -> impl Iterator<Item = &str> {
    library.items.iter().flat_map(|item| {
        let own_name = usize::from(matches!(item.kind, Kind::Enum(_)));
        let has_values = own_name == 1 || !item.kind.is_type();
        item.declared_names()
            .into_iter()
            .skip(own_name)
            .filter(move |_| has_values)
    })
}
