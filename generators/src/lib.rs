//! Turns the IR into bindings. Each emitter is a pure function from libraries to [`Files`].

mod backend;
mod checked;
mod crystal;
mod describe;
mod fasm;
mod files;
mod layout;
mod rust;
mod shared;
mod words;

use std::{collections::HashSet, fmt::Write, sync::OnceLock};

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

/// Choices about the output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Names the crate and the shard after the one library, and puts it at the crate's root.
    pub own_package: bool,
    /// Leaves out the names of an earlier Crystal binding, such as `DataTypeT::X_DataFloat`.
    pub crystal_no_old_names: bool,
    /// Names for Crystal's `lib` blocks, each as `LIBRARY=NAME`, or as `NAME` for the first library.
    pub crystal_libs: Vec<String>,
}

/// An option whose value cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot name a Crystal lib by {value:?}: {cause}")]
pub struct OptionError {
    value: String,
    cause: String,
}

/// Writes bindings for `libraries`, which can then be used together in one program.
pub fn generate(language: Language, libraries: &[Library]) -> Bindings {
    emit(
        language,
        libraries,
        None,
        &crystal::Settings::new(libraries),
    )
}

/// The same as [`generate`], with choices.
pub fn generate_with(
    language: Language,
    libraries: &[Library],
    options: &Options,
) -> Result<Bindings, OptionError> {
    let settings = crystal::Settings::new(libraries).with(libraries, options)?;
    let own = match libraries {
        [only] if options.own_package => Some(only.info.name.as_str()),
        _ => None,
    };
    Ok(emit(language, libraries, own, &settings))
}

fn emit(
    language: Language,
    libraries: &[Library],
    package: Option<&str>,
    settings: &crystal::Settings,
) -> Bindings {
    let mut bindings = match language {
        Language::Rust => rust::emit(libraries, package),
        Language::Fasm => fasm::emit(libraries),
        Language::Crystal => crystal::emit(libraries, package, settings),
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

/// Writes the module `backend` of the crate `dnnbind`: a type for each kind of descriptor.
///
/// Like [`checked_layer`], which it uses, it is of no use by itself.
#[doc(hidden)]
pub fn backend_layer(library: &Library) -> Files {
    backend::emit(library)
}

fn skipped_report(libraries: &[Library], by_language: &[(String, Skipped)]) -> String {
    let mut text = String::from("# What the headers declare and these bindings leave out.\n");
    for Library { info, skipped, .. } in libraries {
        let _ = writeln!(text, "\n{}", describe::release(info));
        let more = by_language.iter().filter(|(name, _)| *name == info.name);
        for each in skipped.iter().chain(more.map(|(_, each)| each)) {
            let line = format!("  {} ({}): {}", each.name, each.header, each.reason);
            let _ = writeln!(text, "{}", line.replace(char::is_control, "?"));
        }
    }
    text
}

fn render(template: &impl askama::Template) -> String {
    template.render().expect("views hold only plain text") + "\n"
}

/// A set of words, written as one string, that is quick to look in.
struct WordSet {
    text: &'static str,
    words: OnceLock<HashSet<&'static str>>,
}

impl WordSet {
    const fn new(text: &'static str) -> Self {
        Self {
            text,
            words: OnceLock::new(),
        }
    }

    fn contains(&self, word: &str) -> bool {
        self.words
            .get_or_init(|| self.text.split_whitespace().collect())
            .contains(word)
    }
}
