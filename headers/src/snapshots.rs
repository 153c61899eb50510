//! The IR of each pinned library, embedded so that generating needs no headers.

use crate::{Error, error::built_in, ir::Library};

const SNAPSHOTS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/snapshots.rs"));

/// The name of a snapshot's file.
pub fn file_name(library: &str, version: &str) -> String {
    format!("{}.json", key(library, version))
}

/// The embedded IR of one release of a library.
pub fn load(library: &str, version: &str) -> Result<Library, Error> {
    let text = built_in("snapshot", SNAPSHOTS, &key(library, version))?;
    Library::from_json(&file_name(library, version), text)
}

fn key(library: &str, version: &str) -> String {
    format!("{library}-{version}")
}
