//! Running a plan on borrowed buffers.

mod bound;
mod buffers;
mod calls;
mod recording;

pub use bound::Bound;
pub use buffers::Buffers;
pub(super) use recording::Recording;
