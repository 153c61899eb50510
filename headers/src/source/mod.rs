//! Where the headers and libraries come from.

mod cache;
mod pins;

pub use cache::Cache;
pub use pins::{Pin, Platform};
