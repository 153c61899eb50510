//! Turns the IR into bindings. Each emitter is a pure function from libraries to [`Files`].

mod checked;
mod crystal;
mod describe;
mod fasm;
mod files;
mod layout;
mod rust;
mod shared;

use std::fmt::Write;

use dnnbind_headers::ir::{Library, Skipped};

pub use files::{Change, Files, WriteError};

/// A language that bindings are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// A Cargo package.
    Rust,
    /// Includes for flat assembler 1.73.
    Fasm,
    /// A shard.
    Crystal,
}

/// The output for one language.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Bindings {
    /// The files, by their paths within the language's folder.
    pub files: Files,
    /// What this language cannot express, each with its library's name. The IR has its own list.
    pub skipped: Vec<(String, Skipped)>,
}

/// Writes bindings for `libraries`, which can then be used together in one program.
pub fn generate(language: Language, libraries: &[Library]) -> Bindings {
    let mut bindings = match language {
        Language::Rust => rust::emit(libraries),
        Language::Fasm => fasm::emit(libraries),
        Language::Crystal => crystal::emit(libraries),
    };
    let report = skipped_report(libraries, &bindings.skipped);
    bindings.files.add("SKIPPED.txt", "#", report);
    bindings
}

/// Writes the module `checked` of the crate `dnnbind`: `library` with `Result`s and owning types.
///
/// It builds on that crate's hand-written helpers, so it is of no use by itself.
#[doc(hidden)]
pub fn checked_layer(library: &Library) -> Files {
    checked::emit(library)
}

fn skipped_report(libraries: &[Library], by_language: &[(String, Skipped)]) -> String {
    let mut text = String::from("# What the headers declare and these bindings leave out.\n");
    for Library { info, skipped, .. } in libraries {
        let _ = writeln!(text, "\n{}", describe::release(info));
        let more = by_language.iter().filter(|(name, _)| *name == info.name);
        for each in skipped.iter().chain(more.map(|(_, each)| each)) {
            let _ = writeln!(text, "  {} ({}): {}", each.name, each.header, each.reason);
        }
    }
    text
}

fn render(template: &impl askama::Template) -> String {
    template.render().expect("views hold only plain text") + "\n"
}
