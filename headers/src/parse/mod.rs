//! Headers to declarations. No other module sees libclang.
//!
//! The headers are read once for each target, and the readings merged.

mod comments;
mod declarations;
mod macros;
mod merge;
mod prune;
mod tags;
mod types;
mod unit;

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use clang::{Clang, Index};

use crate::{
    Error,
    ir::{Item, Skipped, Target},
    profile::Source,
};
use declarations::Reader;
use unit::Compiler;

#[derive(Default)]
pub(crate) struct Declarations {
    pub items: Vec<Item>,
    pub skipped: Vec<Skipped>,
}

/// Why one declaration cannot be described.
type Reason = String;

/// The `clang` crate allows one instance in a process at a time.
static LIBCLANG: Mutex<()> = Mutex::new(());

fn with_libclang<T>(work: impl FnOnce(&Clang) -> Result<T, Error>) -> Result<T, Error> {
    let _turn = LIBCLANG.lock().unwrap_or_else(PoisonError::into_inner);
    // After one failure `Clang::new` never works again, even once libclang is installed.
    let _loaded = clang_sys::load_manually().map_err(Error::NoLibclang)?;
    work(&Clang::new().map_err(Error::NoLibclang)?)
}

/// The version of the libclang that parsing would use.
pub fn libclang_version() -> Result<String, Error> {
    with_libclang(|_| Ok(clang::get_version()))
}

pub(crate) fn parse(source: &Source, include_dirs: &[PathBuf]) -> Result<Declarations, Error> {
    with_libclang(|clang| {
        let index = Index::new(clang, false, false);
        let compiler = Compiler::new(&index, source, include_dirs);
        let first_pass = compiler.compile(Target::LinuxX86_64, "")?;
        let macros = macros::collect(&first_pass, &compiler);
        let probes = macros::probes(&macros);

        let read = |target| {
            let unit = compiler.compile(target, &probes)?;
            let mut reader = Reader::new(&compiler, target);
            reader.read_declarations(&unit);
            reader.read_macros(&unit, &macros);
            Ok::<_, Error>(reader.found)
        };
        let [x86, arm, windows] = Target::ALL.map(read);
        let merged = merge::merge([x86?, arm?, windows?]);
        Ok(prune::prune(merged, |header| compiler.owns(header)))
    })
}
