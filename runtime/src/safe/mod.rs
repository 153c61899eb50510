//! Operations that check every argument, on cudarc's buffers and streams.

mod activation;
mod algorithms;
mod convolution;
mod convolve;
pub(crate) mod element;
pub(crate) mod handle;
pub(crate) mod launch;
mod layout;
mod pooling;
mod reduction;
mod softmax;
mod spare_handles;
pub(crate) mod tensor;
pub(crate) mod window;

pub use activation::Activation;
pub use algorithms::{Algorithm, Candidate, Pass, Search};
pub use convolution::Convolution;
pub use convolve::Epilogue;
pub use element::Element;
pub use handle::Cudnn;
pub use layout::Layout;
pub use pooling::Pooling;
pub use reduction::Reduction;
pub use softmax::Softmax;
pub use tensor::{Buffer, BufferMut, Input, Output};
