//! The Crystal emitter: a shard with one `lib` block for each library.

mod block;
mod names;
mod records;
mod types;
pub(crate) mod words;

use std::collections::HashMap;

use askama::Template;
use dnnbind_headers::ir::{Index, Item, Kind, Library, Naming};

use crate::{Bindings, describe, render, shared::Shared};
use block::{Block, Declaration};
use names::Names;
use types::Types;

const SHARED_LIB: &str = "LibDnnbindShared";

struct Link {
    linux: String,
    import_library: String,
    dll: String,
}

#[derive(Template)]
#[template(path = "crystal/templates/lib.cr", escape = "none")]
struct LibFile<'a> {
    name: &'a str,
    doc: String,
    /// None for the block of shared types.
    link: Option<Link>,
    declarations: &'a [Declaration],
}

pub(crate) fn emit(libraries: &[Library]) -> Bindings {
    let mut bindings = Bindings::default();
    let shared = Shared::find(libraries);
    let shared_items = shared.cloned_items();
    let (common, handles) = shared_block(&shared, &shared_items);
    let file = LibFile {
        name: SHARED_LIB,
        doc: "Types that several libraries declare. Use them by their names in those.".to_owned(),
        link: None,
        declarations: &common.declarations,
    };
    bindings
        .files
        .add("src/dnnbind/shared.cr", "#", render(&file));

    for library in libraries {
        let info = &library.info;
        let named: Vec<_> = library
            .items
            .iter()
            .map(|item| (&info.naming, item))
            .collect();
        let mut block = new_block(&library.items, &named);
        for item in &library.items {
            let shared_name = match &item.kind {
                Kind::Handle(pointer) => block.types.pointee(pointer).and_then(|t| handles.get(t)),
                _ => None,
            };
            let shared_name = shared_name.map(String::as_str).or_else(|| {
                shared
                    .has(item)
                    .then(|| common.types.names.of_type(&item.name))
            });
            match shared_name {
                Some(name) => block.add_alias(item, &format!("{SHARED_LIB}::{name}")),
                None => block.add(item, &info.naming),
            }
        }
        let file = LibFile {
            name: &format!("Lib{}", info.name.to_uppercase()),
            doc: format!("Raw bindings to {}.", describe::release(info)),
            link: Some(Link {
                linux: types::string(&format!(":{}", info.files.linux)),
                import_library: types::string(&info.name),
                dll: types::string(&info.files.windows),
            }),
            declarations: &block.declarations,
        };
        bindings
            .files
            .add(format!("src/{}.cr", info.name), "#", render(&file));
        let skipped = block.skipped.into_iter();
        bindings
            .skipped
            .extend(skipped.map(|each| (info.name.clone(), each)));
    }

    let version = env!("CARGO_PKG_VERSION");
    let manifest = format!(
        "name: dnnbind\nversion: {version}\ncrystal: \">= 1.6.0\"\nlicense: MIT OR Apache-2.0"
    );
    bindings.files.add("shard.yml", "#", manifest);
    bindings
}

fn new_block<'a>(items: &'a [Item], named: &[(&'a Naming, &'a Item)]) -> Block<'a> {
    let index = Index::new(items);
    let names = Names::new(named, &index);
    Block::new(Types::new(items, index, names))
}

/// The block of shared types, and its pointer type for each opaque one. Libraries name their
/// handles differently, so it is the type pointed to that makes two handles the same.
fn shared_block<'a>(
    shared: &Shared<'a>,
    items: &'a [Item],
) -> (Block<'a>, HashMap<&'a str, String>) {
    let named: Vec<_> = shared
        .items
        .iter()
        .map(|(from, item)| (&from.info.naming, *item))
        .collect();
    let mut block = new_block(items, &named);
    let mut handles = HashMap::new();
    for (naming, item) in named {
        block.add(item, naming);
        if item.kind == Kind::Opaque {
            let name = match block.types.handle_to(&item.name) {
                Some(handle) => block.types.names.of_type(handle).to_owned(),
                None => {
                    let wish = format!("{}Handle", block.types.names.of_type(&item.name));
                    let name = block.types.names.scope.claim([wish]);
                    block.add_handle(format!("A pointer to `{}`.", item.name), &name);
                    name
                }
            };
            handles.insert(item.name.as_str(), name);
        }
    }
    (block, handles)
}
