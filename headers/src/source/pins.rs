//! The contents of `pins.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Error, versioned};

const FORMAT: u32 = 1;

/// The system that a package's binaries are for. Both are x86-64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// `.so` files.
    Linux,
    /// `.dll` files.
    Windows,
}

/// One release of one library, and the packages that hold it.
#[derive(Clone, Debug)]
pub struct Pin {
    /// The library's short name, which is also its profile's.
    pub name: String,
    /// The release.
    pub version: String,
    pub(super) packages: Vec<(String, Package)>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Package {
    pub include: String,
    pub linux: Wheel,
    pub windows: Option<Wheel>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wheel {
    pub tag: String,
    pub libraries: Option<String>,
    pub sha256: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PinsFile {
    #[serde(rename = "format")]
    _format: u32,
    library: Vec<LibraryEntry>,
    package: BTreeMap<String, Package>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LibraryEntry {
    name: String,
    version: String,
    packages: Vec<String>,
}

impl Pin {
    /// Every pinned library, cuDNN first.
    pub fn all() -> Result<Vec<Self>, Error> {
        let what = "pins.toml";
        let file: PinsFile = versioned::from_toml(what, include_str!("../../pins.toml"), FORMAT)?;
        let look_up = |name: String| match file.package.get(&name) {
            Some(package) => Ok((name, package.clone())),
            None => Err(Error::invalid(what, format!("add [package.\"{name}\"]"))),
        };
        let pin = |entry: LibraryEntry| {
            let packages = entry.packages.into_iter().map(look_up);
            Ok(Self {
                name: entry.name,
                version: entry.version,
                packages: packages.collect::<Result<_, Error>>()?,
            })
        };
        file.library.into_iter().map(pin).collect()
    }
}
