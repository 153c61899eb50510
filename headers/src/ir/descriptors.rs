//! An API in which one kind of handle stands for many kinds of object, set up attribute by attribute.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Index, Item, Library, Type, is_default, is_identifier};

/// The kinds of descriptor, and what their attributes hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptors {
    /// The handle that stands for a descriptor of any kind.
    pub handle: String,
    /// The enumerators by which a call says what its untyped pointer points to.
    pub tags: Vec<Tag>,
    /// The kinds, in the header's order.
    pub kinds: Vec<DescriptorKind>,
    /// The attributes that have no typed form.
    pub untyped: Vec<Untyped>,
}

/// An enumerator that names a C type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tag {
    /// Its C name.
    pub name: String,
    /// The part of that which tells it from the others.
    pub stem: String,
    /// The type of one element.
    #[serde(rename = "type")]
    pub ty: Type,
}

/// One kind of descriptor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DescriptorKind {
    /// The enumerator that creates it.
    pub name: String,
    /// The words that tell it from the others.
    pub stem: String,
    /// The stem of a group of kinds, where an attribute takes any of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub family: Option<String>,
    /// Its typed attributes.
    pub attributes: Vec<Attribute>,
}

/// An attribute whose type is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attribute {
    /// Its enumerator.
    pub name: String,
    /// That, without its kind's prefix.
    pub stem: String,
    /// The tags that it accepts, the usual one first.
    pub tags: Vec<String>,
    /// If it holds descriptors: their kind's enumerator, or their family.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of: Option<String>,
    /// How many elements it has, unless that is always one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<Count>,
    /// Whether it can be set, read or both.
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Access,
}

/// The lengths that an array may have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Count {
    /// The least.
    #[serde(skip_serializing_if = "is_default")]
    pub least: usize,
    /// The greatest, if one is known.
    #[serde(skip_serializing_if = "is_default")]
    pub most: Option<usize>,
    /// The first release that looks past the first element.
    #[serde(skip_serializing_if = "is_default")]
    pub since: Option<String>,
}

/// What can be done with an attribute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// It is set, and can be read back from the finalized descriptor.
    #[default]
    Both,
    /// It is only set.
    Set,
    /// It is only read.
    Get,
}

/// An attribute that can only be reached through the C functions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Untyped {
    /// Its enumerator.
    pub name: String,
    /// Why it has no type.
    pub reason: String,
}

impl Descriptors {
    /// The tag of this name.
    pub fn tag(&self, name: &str) -> Option<&Tag> {
        self.tags.iter().find(|tag| tag.name == name)
    }

    /// Whether the elements of `tag` are descriptors.
    pub fn is_descriptor(&self, tag: &Tag) -> bool {
        matches!(&tag.ty, Type::Named(name) if *name == self.handle)
    }

    /// The kinds that an attribute's [`of`](Attribute::of) stands for.
    pub fn kinds_of<'a>(&'a self, of: &'a str) -> impl Iterator<Item = &'a DescriptorKind> {
        let kinds = self.kinds.iter();
        kinds.filter(move |kind| kind.name == of || kind.family.as_deref() == Some(of))
    }

    /// Why `attribute` cannot have a typed form, if it cannot.
    pub(crate) fn flaw(&self, attribute: &Attribute) -> Option<String> {
        if attribute.tags.is_empty() {
            return Some("neither the header nor the profile states its type".into());
        }
        attribute.tags.iter().find_map(|name| {
            let Some(tag) = self.tag(name) else {
                return Some(format!("the C type of {name} is not known"));
            };
            let mut kinds = attribute.of.iter().flat_map(|of| self.kinds_of(of));
            (self.is_descriptor(tag) && kinds.next().is_none())
                .then(|| "the kind of descriptor that it holds is not known".into())
        })
    }

    pub(super) fn validate(&self, library: &Library, index: &Index) -> Result<(), String> {
        let members = library.items.iter().flat_map(Item::members);
        let members: HashSet<_> = members.map(|member| &member.name).collect();
        let attributes = || self.kinds.iter().flat_map(|kind| &kind.attributes);
        let named = (self.tags.iter().map(|tag| (&tag.name, &tag.stem)))
            .chain(self.kinds.iter().map(|kind| (&kind.name, &kind.stem)))
            .chain(attributes().map(|each| (&each.name, &each.stem)))
            .chain(self.untyped.iter().map(|each| (&each.name, &each.name)));
        for (name, stem) in named {
            if !members.contains(name) {
                return Err(format!("the enumerator {name:?} is named but not declared"));
            }
            if !is_identifier(&format!("_{stem}")) {
                return Err(format!("{name:?} has the stem {stem:?}, which is no name"));
            }
        }
        let mut families = self.kinds.iter().flat_map(|kind| &kind.family);
        if let Some(family) = families.find(|family| !is_identifier(family)) {
            return Err(format!("the family {family:?} is no identifier"));
        }
        let mut types = vec![self.handle.as_str()];
        for tag in &self.tags {
            tag.ty.walk(&mut |inner| {
                if let Type::Named(name) = inner {
                    types.push(name);
                }
            });
        }
        if let Some(name) = types.iter().find(|name| index.get(name).is_none()) {
            return Err(format!("the type {name:?} is named but not declared"));
        }
        match attributes().find_map(|each| Some((&each.name, self.flaw(each)?))) {
            Some((name, flaw)) => Err(format!("the attribute {name:?} is listed, but {flaw}")),
            None => Ok(()),
        }
    }
}
