//! The IR of each pinned library, embedded so that generating needs no headers.

use crate::{Error, ir::Library};

const SNAPSHOTS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/snapshots.rs"));

/// The name of a snapshot's file.
pub fn file_name(library: &str, version: &str) -> String {
    format!("{library}-{version}.json")
}

/// The embedded releases of a library, oldest first.
pub fn versions(library: &str) -> Vec<&'static str> {
    let keys = SNAPSHOTS
        .iter()
        .filter_map(|(key, _)| key.strip_prefix(library)?.strip_prefix('-'));
    let mut versions: Vec<_> = keys.collect();
    versions.sort_by_key(|version| numbers(version));
    versions
}

pub(crate) fn numbers(version: &str) -> Vec<u32> {
    version
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}

/// The newest embedded release whose version starts with `version`: `9`, `9.29` or `9.29.0`.
/// An empty one gives the newest of all.
pub fn load(library: &str, version: &str) -> Result<Library, Error> {
    let fits = |known: &&str| {
        version.is_empty() || format!("{known}.").starts_with(&format!("{version}."))
    };
    let key = versions(library)
        .into_iter()
        .rfind(fits)
        .map(|found| format!("{library}-{found}"));
    match SNAPSHOTS
        .iter()
        .find(|(name, _)| Some(*name) == key.as_deref())
    {
        Some((name, text)) => Library::from_json(name, text),
        None => Err(Error::NotBuiltIn {
            what: "snapshot",
            name: format!("{library}@{version}"),
            known: Vec::from_iter(SNAPSHOTS.iter().map(|(key, _)| key.replacen('-', "@", 1)))
                .join(", "),
        }),
    }
}
