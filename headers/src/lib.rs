//! Reads C headers into one language-neutral [`ir`].
//!
//! The stages are `source` (fetch the pinned packages), `parse` (the only code that sees libclang)
//! and `annotate` (add what C cannot say, from comments and a [`Profile`]).

mod annotate;
mod error;
pub mod ir;
mod parse;
mod profile;
pub mod snapshots;
mod source;
mod versioned;

use std::path::PathBuf;

pub use annotate::record_removals;
pub use error::Error;
pub use parse::libclang_version;
pub use profile::Profile;
pub use source::{Cache, Pin, Platform};

/// Reads the profile's header, found in `include_dirs`, as release `version` of its library.
pub fn read(
    profile: &Profile,
    version: &str,
    include_dirs: &[PathBuf],
) -> Result<ir::Library, Error> {
    let declarations = parse::parse(&profile.source, include_dirs)?;
    Ok(annotate::annotate(declarations, profile, version))
}
