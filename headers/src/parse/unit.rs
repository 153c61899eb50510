//! Runs libclang on the headers for one target.

use std::path::{Path, PathBuf};

use clang::{Entity, Index, TranslationUnit, Unsaved, diagnostic::Severity};

use crate::{Error, ir::Target, profile::Source};

const MAIN_FILE: &str = "/dnnbind/main.c";
const STANDIN_DIR: &str = "/dnnbind/standins";
const MOST_DIAGNOSTICS: usize = 10;

/// These take the place of the C library's headers, so any host can read for any target.
const STANDINS: [(&str, &str); 4] = [
    ("limits.h", include_str!("standins/limits.h")),
    ("stddef.h", include_str!("standins/stddef.h")),
    ("stdint.h", include_str!("standins/stdint.h")),
    ("stdlib.h", include_str!("standins/stdlib.h")),
];

pub(super) struct Compiler<'a> {
    index: &'a Index<'a>,
    source: &'a Source,
    include_dirs: &'a [PathBuf],
}

/// Where a declaration's name is written.
pub(super) struct Place {
    pub path: PathBuf,
    pub offset: usize,
}

impl Place {
    pub fn of(entity: Entity) -> Option<Self> {
        let location = entity.get_location()?.get_expansion_location();
        Some(Self {
            path: location.file?.get_path(),
            offset: location.offset as usize,
        })
    }
}

impl<'a> Compiler<'a> {
    pub fn new(index: &'a Index, source: &'a Source, include_dirs: &'a [PathBuf]) -> Self {
        Self {
            index,
            source,
            include_dirs,
        }
    }

    /// Parses the header, then `probes`. Errors in the probes are expected, and left in the unit.
    pub fn compile(&self, target: Target, probes: &str) -> Result<TranslationUnit<'a>, Error> {
        let main = format!("#include <{}>\n{probes}", self.source.header);
        let mut files = vec![Unsaved::new(MAIN_FILE, main)];
        files.extend(
            STANDINS.map(|(name, text)| Unsaved::new(format!("{STANDIN_DIR}/{name}"), text)),
        );
        let failed = |diagnostics| Error::Compile {
            header: self.source.header.clone(),
            target,
            diagnostics,
        };
        let unit = self
            .index
            .parser(MAIN_FILE)
            .arguments(&self.arguments(target))
            .unsaved(&files)
            .detailed_preprocessing_record(probes.is_empty())
            .parse()
            .map_err(|error| failed(error.to_string()))?;

        // libclang returns a tree even after an error, with wrong layouts in it.
        let errors: Vec<_> = errors(&unit)
            .filter(|(probe_line, _)| probes.is_empty() || probe_line.is_none())
            .map(|(_, message)| message)
            .take(MOST_DIAGNOSTICS)
            .collect();
        if errors.is_empty() {
            Ok(unit)
        } else {
            Err(failed(errors.join("\n")))
        }
    }

    fn arguments(&self, target: Target) -> Vec<String> {
        let triple = match target {
            Target::LinuxX86_64 => "x86_64-unknown-linux-gnu",
            Target::LinuxAarch64 => "aarch64-unknown-linux-gnu",
            Target::Win64 => "x86_64-pc-windows-msvc19.30",
        };
        // Before C11, headers drop `_Alignas` and so change their layouts.
        let fixed = ["-xc", "-std=gnu11", "-nostdinc", "-w", "-ferror-limit=0"];
        let mut arguments = Vec::from(fixed.map(String::from));
        arguments.extend(["-fno-spell-checking".into(), format!("--target={triple}")]);
        arguments.push(format!("-isystem{STANDIN_DIR}"));
        let dirs = self.include_dirs.iter();
        arguments.extend(dirs.map(|dir| format!("-I{}", dir.display())));
        arguments.extend(self.source.defines.iter().map(|name| format!("-D{name}")));
        arguments
    }

    /// The name of a header as an `#include` has it; none for files that are not the user's.
    pub fn header_name(&self, path: &Path) -> Option<String> {
        if path.starts_with(STANDIN_DIR) || path == Path::new(MAIN_FILE) {
            return None;
        }
        let mut dirs = self.include_dirs.iter();
        let relative = dirs.find_map(|dir| path.strip_prefix(dir).ok());
        let name = relative.or(path.file_name().map(Path::new))?;
        Some(name.to_string_lossy().replace('\\', "/"))
    }

    pub fn owns(&self, header: &str) -> bool {
        !header.is_empty() && self.source.own_headers.matches(header)
    }
}

/// Each error's message, with its line if it lies among the probes.
pub(super) fn errors<'a>(
    unit: &'a TranslationUnit,
) -> impl Iterator<Item = (Option<u32>, String)> + 'a {
    let diagnostics = unit.get_diagnostics().into_iter();
    diagnostics
        .filter(|diagnostic| diagnostic.get_severity() >= Severity::Error)
        .map(|diagnostic| {
            let at = diagnostic.get_location().get_expansion_location();
            let text = diagnostic.get_text();
            match at.file.map(|file| file.get_path()) {
                Some(path) if path != Path::new(MAIN_FILE) => {
                    (None, format!("{}:{}: {text}", path.display(), at.line))
                }
                Some(_) if diagnostic.get_severity() == Severity::Error => (Some(at.line), text),
                _ => (None, text),
            }
        })
}
