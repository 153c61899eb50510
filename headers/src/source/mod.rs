//! Where the headers and libraries come from.

mod cache;
mod download;
mod pins;

pub use cache::Cache;
pub use pins::{Pin, Platform};
