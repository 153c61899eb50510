//! C names as FASM symbols.

use std::{collections::HashSet, sync::LazyLock};

/// The names that fasm refuses for a symbol, in any letter case.
static RESERVED: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("reserved.txt").split_whitespace().collect());

pub(super) fn is_reserved(name: &str) -> bool {
    name.len() <= 20 && RESERVED.contains(name.to_ascii_lowercase().as_str())
}

/// The name of a function or constant: as in C, with `_` after it if fasm reserves it.
pub(super) fn symbol(name: &str) -> String {
    if is_reserved(name) {
        format!("{name}_")
    } else {
        name.to_owned()
    }
}
