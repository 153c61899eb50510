//! The table `descriptors`: what the comments leave unsaid or get wrong about attributes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Patterns;
use crate::ir::{Access, Attribute, Count, Library, Type};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DescriptorRules {
    /// Releases before this one are left undescribed.
    pub since: Option<String>,
    pub handle: String,
    pub kinds: Affixes,
    pub attributes: Affixes,
    pub tags: Affixes,
    /// For the tags whose comment names no type.
    #[serde(default)]
    pub types: BTreeMap<String, Type>,
    #[serde(default)]
    pub families: BTreeMap<String, Patterns>,
    /// For the kinds whose name runs words together.
    #[serde(default)]
    pub stems: BTreeMap<String, String>,
    /// For the kinds whose attributes are not named after them. The longest match counts.
    #[serde(default)]
    pub prefixes: BTreeMap<String, String>,
    #[serde(default, rename = "attribute")]
    pub rules: Vec<AttributeRule>,
}

/// A name with one `*`, which stands for the stem.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Affixes {
    pub start: String,
    end: String,
}

impl TryFrom<String> for Affixes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split('*').collect::<Vec<_>>()[..] {
            [start, end] => Ok(Self {
                start: start.into(),
                end: end.into(),
            }),
            _ => Err(format!("`{text}` must have one `*`")),
        }
    }
}

impl Affixes {
    pub fn stem<'a>(&self, name: &'a str) -> Option<&'a str> {
        let stem = name.strip_prefix(&self.start)?.strip_suffix(&self.end)?;
        (!stem.is_empty()).then_some(stem)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AttributeRule {
    /// Patterns for the part of the name that `attributes` leaves open.
    pub names: Patterns,
    /// Applies only where no type is known so far.
    #[serde(default)]
    fallback: bool,
    tags: Option<Vec<String>>,
    of: Option<String>,
    count: Option<CountRule>,
    access: Option<Access>,
    /// Why it gets no typed form.
    pub untyped: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "\"one\", or a table of `least`, `most` and `since`"
)]
enum CountRule {
    One(One),
    Several(Count),
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum One {
    One,
}

impl AttributeRule {
    pub fn apply(&self, attribute: &mut Attribute) {
        if self.fallback && !attribute.tags.is_empty() {
            return;
        }
        if let Some(tags) = &self.tags {
            attribute.tags.clone_from(tags);
        }
        attribute.of = self.of.clone().or(attribute.of.take());
        match &self.count {
            Some(CountRule::One(One::One)) => attribute.count = None,
            Some(CountRule::Several(count)) => attribute.count = Some(count.clone()),
            None => {}
        }
        attribute.access = self.access.unwrap_or(attribute.access);
    }
}

impl DescriptorRules {
    /// The keys that match nothing in any of `versions`, each with its value.
    pub(super) fn unused(&self, versions: &[&Library]) -> Vec<(&'static str, String)> {
        let items = versions.iter().flat_map(|library| &library.items);
        let names: Vec<_> = items.flat_map(|item| item.declared_names()).collect();
        let those = |affixes: &Affixes| -> Vec<_> {
            let names = names.iter().copied();
            names.filter(|name| affixes.stem(name).is_some()).collect()
        };
        let [kinds, attributes, tags] = [&self.kinds, &self.attributes, &self.tags].map(those);

        let mut unused = Vec::new();
        let mut require = |key, value: &dyn ToString, used: bool| {
            if !used {
                unused.push((key, value.to_string()));
            }
        };
        require("handle", &self.handle, names.contains(&&*self.handle));
        require("kinds", &self.kinds.start, !kinds.is_empty());
        require("attributes", &self.attributes.start, !attributes.is_empty());
        require("tags", &self.tags.start, !tags.is_empty());
        for name in self.types.keys() {
            require("types", name, tags.contains(&&**name));
        }
        for pattern in self.families.values().flat_map(|patterns| &patterns.0) {
            require(
                "families",
                pattern,
                kinds.iter().any(|k| pattern.matches(k)),
            );
        }
        for name in self.stems.keys() {
            require("stems", name, kinds.contains(&&**name));
        }
        for (prefix, kind) in &self.prefixes {
            let used = attributes.iter().any(|name| name.starts_with(prefix));
            require("prefixes", prefix, used);
            require("prefixes", kind, kinds.contains(&&**kind));
        }
        for rule in &self.rules {
            for pattern in &rule.names.0 {
                let mut stems = attributes.iter().flat_map(|a| self.attributes.stem(a));
                require(
                    "attribute.names",
                    pattern,
                    stems.any(|s| pattern.matches(s)),
                );
            }
            for name in rule.tags.iter().flatten() {
                require("attribute.tags", name, tags.contains(&&**name));
            }
            if let Some(of) = &rule.of {
                let used = kinds.contains(&&**of) || self.families.contains_key(of);
                require("attribute.of", of, used);
            }
        }
        unused
    }
}
