//! The FASM emitter: includes for flat assembler 1.73 on Win64 and Linux x86-64.

mod equates;
mod structures;

use askama::Template;
use dnnbind_headers::ir::{Index, Library, Target};

use crate::{Bindings, describe, render, shared::Shared};

/// Each target, with its name in file names.
const SYSTEMS: [(Target, &str); 2] = [(Target::Win64, "win64"), (Target::LinuxX86_64, "linux64")];

/// Hand-written macros that hold no library's names.
const MACROS: [(&str, &str); 3] = [
    ("imports", include_str!("macro/imports.inc")),
    ("imports_linux64", include_str!("macro/imports_linux64.inc")),
    ("imports_win64", include_str!("macro/imports_win64.inc")),
];

#[derive(Template)]
#[template(path = "fasm/templates/umbrella.inc", escape = "none")]
struct Umbrella<'a> {
    name: &'a str,
    release: &'a str,
    system: &'a str,
    file: String,
}

struct Import<'a> {
    name: &'a str,
    symbol: &'a str,
    /// None for a variadic function.
    count: Option<usize>,
}

#[derive(Template)]
#[template(path = "fasm/templates/api.inc", escape = "none")]
struct Api<'a> {
    name: &'a str,
    release: &'a str,
    imports: &'a [Import<'a>],
}

#[derive(Template)]
#[template(path = "fasm/templates/pcount.inc", escape = "none")]
struct ParameterCounts<'a> {
    release: &'a str,
    imports: &'a [Import<'a>],
}

pub(crate) fn emit(libraries: &[Library]) -> Bindings {
    let mut bindings = Bindings::default();
    let mut add = |path: String, text: &str| bindings.files.add(path, ";", text);
    let shared = Shared::find(libraries);

    for library in libraries {
        let (name, release) = (&library.info.name, &describe::release(&library.info));
        let index = Index::new(&library.items);
        let own: Vec<_> = library.items.iter().filter(|i| !shared.has(i)).collect();
        for (target, system) in SYSTEMS {
            let files = &library.info.files;
            let file = if target == Target::Win64 {
                &files.windows
            } else {
                &files.linux
            };
            let umbrella = Umbrella {
                name,
                release,
                system,
                file: equates::string(file),
            };
            add(format!("{name}_{system}.inc"), &render(&umbrella));
            let text = equates::file(release, Some(system), &index, &own, target);
            add(format!("equates/{name}_{system}.inc"), &text);
        }
        let imports = &imports(library);
        add(
            format!("api/{name}.inc"),
            &render(&Api {
                name,
                release,
                imports,
            }),
        );
        add(
            format!("pcount/{name}.inc"),
            &render(&ParameterCounts { release, imports }),
        );
    }

    let items = shared.cloned_items();
    let (index, items) = (Index::new(&items), Vec::from_iter(&items));
    for (target, system) in SYSTEMS {
        let text = equates::file("several libraries", None, &index, &items, target);
        add(format!("equates/shared_{system}.inc"), &text);
    }
    for (name, text) in MACROS {
        add(format!("macro/{name}.inc"), text);
    }
    bindings
}

fn imports(library: &Library) -> Vec<Import<'_>> {
    let each = library.functions().flat_map(|(item, function)| {
        let signature = &function.signature;
        item.declared_names().into_iter().map(|name| Import {
            name,
            symbol: &function.link_name,
            count: (!signature.variadic).then_some(signature.params.len()),
        })
    });
    each.collect()
}
