//! What C cannot say about a library. `docs/architecture.md` lists the keys.

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{
    Error,
    error::built_in,
    ir::{Direction, Files, Library, Naming, Param, Target, Type},
    versioned,
};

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
    pub(crate) status: Option<String>,
    pub(crate) source: Source,
    pub(crate) files: Files,
    #[serde(default)]
    pub(crate) naming: Naming,
    #[serde(default, rename = "function")]
    pub(crate) functions: Vec<FunctionRule>,
    #[serde(default, rename = "parameter")]
    pub(crate) parameters: Vec<ParameterRule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    pub header: String,
    #[serde(default = "everything")]
    pub own_headers: Vec<Pattern>,
    #[serde(default)]
    pub defines: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FunctionRule {
    pub names: Vec<Pattern>,
    pub absent_on: Vec<Target>,
}

/// Applies to pointer parameters through which C allows a write.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ParameterRule {
    pub names: Vec<Pattern>,
    pub direction: Direction,
}

/// A name in which `*` stands for any text and `?` for one character.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Pattern(WildMatch);

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(WildMatch::new(&text))
    }
}

impl Pattern {
    fn matches_param(&self, param: &Param) -> bool {
        matches!(param.ty, Type::Pointer(_))
            && param.name.as_ref().is_some_and(|name| self.0.matches(name))
    }
}

impl ParameterRule {
    pub fn applies_to(&self, param: &Param) -> bool {
        self.names.iter().any(|name| name.matches_param(param))
    }
}

pub(crate) fn any_matches(patterns: &[Pattern], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.0.matches(name))
}

fn everything() -> Vec<Pattern> {
    vec!["*".to_owned().into()]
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

    /// Fails if a key matches nothing in any of `versions`: it is mistyped or stale.
    pub fn check_keys(&self, versions: &[&Library]) -> Result<(), Error> {
        let items = || versions.iter().flat_map(|library| &library.items);
        let functions = || versions.iter().flat_map(|library| library.functions());
        let params = || functions().flat_map(|(_, function)| &function.signature.params);
        let mut unused = Vec::new();
        let mut require = |key: &str, value: &dyn ToString, used: bool| {
            if !used {
                unused.push(format!("{key} `{}`", value.to_string()));
            }
        };

        if let Some(status) = &self.status {
            require("status", status, items().any(|item| item.name == *status));
        }
        for Pattern(header) in &self.source.own_headers {
            let used = items().any(|item| header.matches(&item.header));
            require("source.own_headers", header, used);
        }
        for Pattern(name) in self.functions.iter().flat_map(|rule| &rule.names) {
            let used = functions().any(|(item, _)| name.matches(&item.name));
            require("function.names", name, used);
        }
        for name in self.parameters.iter().flat_map(|rule| &rule.names) {
            let used = params().any(|param| name.matches_param(param));
            require("parameter.names", &name.0, used);
        }
        let names = || items().flat_map(|item| item.declared_names());
        for prefix in &self.naming.prefixes {
            let used = names().any(|name| name.starts_with(prefix));
            require("naming.prefixes", prefix, used);
        }
        for suffix in &self.naming.type_suffixes {
            let used = names().any(|name| name.ends_with(suffix));
            require("naming.type_suffixes", suffix, used);
        }
        for word in &self.naming.words {
            let used = names().any(|name| name.contains(word));
            require("naming.words", word, used);
        }

        if unused.is_empty() {
            return Ok(());
        }
        Err(Error::UnusedKeys {
            library: self.name.clone(),
            keys: unused.join(", "),
        })
    }
}
