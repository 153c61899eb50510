//! What C cannot say about a library. `docs/architecture.md` lists the keys.

mod check;
mod rules;

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    Error,
    error::built_in,
    ir::{Files, Loading, Naming, Safety, Status},
    versioned,
};

use rules::{FunctionRule, PairRule, ParameterRule, Patterns};

const FORMAT: u32 = 1;
const PROFILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

/// Hand knowledge about one library, for all its versions.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(rename = "format")]
    _format: u32,
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) manual: Option<String>,
    pub(crate) status: Option<Status>,
    pub(crate) source: Source,
    pub(crate) files: Files,
    #[serde(default)]
    pub(crate) naming: Naming,
    #[serde(default)]
    pub(crate) loading: Loading,
    #[serde(default)]
    pub(crate) safety: Safety,
    #[serde(default, rename = "function")]
    pub(crate) functions: Vec<FunctionRule>,
    #[serde(default, rename = "parameter")]
    pub(crate) parameters: Vec<ParameterRule>,
    #[serde(default, rename = "pair")]
    pub(crate) pairs: Vec<PairRule>,
    /// What to use in place of a removed or deprecated name.
    #[serde(default)]
    pub(crate) replacements: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    pub header: String,
    #[serde(default)]
    pub own_headers: Patterns,
    #[serde(default)]
    pub defines: Vec<String>,
}

impl Profile {
    /// The profile of `cudnn`, `cudart`, `cuda` or `nvrtc`.
    pub fn built_in(library: &str) -> Result<Self, Error> {
        let text = built_in("profile", PROFILES, library)?;
        Self::from_toml(&format!("{library}.toml"), text)
    }

    /// Reads a profile; `origin` names it in errors.
    pub fn from_toml(origin: &str, text: &str) -> Result<Self, Error> {
        versioned::from_toml(origin, text, FORMAT)
    }

    /// The header that declares the whole library.
    pub fn header(&self) -> &str {
        &self.source.header
    }

    /// The macros defined while the header is read.
    pub fn defines(&self) -> &[String] {
        &self.source.defines
    }
}
