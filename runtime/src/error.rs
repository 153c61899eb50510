//! The one error type of both layers.

use std::fmt;

use crate::checked::Status;

/// The result of any call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone)]
#[non_exhaustive]
pub enum Error {
    /// A library could not be loaded, or is too old to have the function.
    Load(dnnbind_sys::Error),
    /// cuDNN returned a failure.
    #[non_exhaustive]
    Cudnn {
        /// The C name of the function.
        function: &'static str,
        /// What it returned.
        status: Status,
        /// cuDNN's own explanation. It may be empty.
        reason: String,
    },
    /// The loaded cuDNN is too old for an attribute or a kind of descriptor.
    #[non_exhaustive]
    NeedsVersion {
        /// What was asked for, by its C name.
        what: String,
        /// The first release that has it.
        needed: dnnbind_sys::Version,
        /// The release that is loaded.
        found: dnnbind_sys::Version,
    },
    /// An argument was refused before it reached cuDNN.
    InvalidArgument(String),
    /// cuDNN has no engine for a step of a graph, within the limits given.
    #[non_exhaustive]
    NoEngine {
        /// The operations and their tensors.
        step: String,
        /// Why the engines that came near were passed over.
        reason: String,
    },
    /// The CUDA driver returned a failure.
    #[cfg(feature = "safe")]
    Driver(cudarc::driver::DriverError),
}

/// Returns [`Error::InvalidArgument`] with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(error) => error.fmt(f),
            Self::Cudnn {
                function,
                status,
                reason,
            } => {
                write!(f, "{function} failed with {status}")?;
                match reason.is_empty() {
                    true => Ok(()),
                    false => write!(f, ": {reason}"),
                }
            }
            Self::NeedsVersion {
                what,
                needed,
                found,
            } => write!(f, "{what} needs cuDNN {needed} or later, found {found}"),
            Self::InvalidArgument(message) => f.write_str(message),
            Self::NoEngine { step, reason } => write!(f, "no engine fits {step}: {reason}"),
            #[cfg(feature = "safe")]
            Self::Driver(error) => write!(f, "the CUDA driver failed: {error}"),
        }
    }
}

// `main` prints a returned error with `Debug`, and the message is what its reader needs.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<dnnbind_sys::Error> for Error {
    fn from(error: dnnbind_sys::Error) -> Self {
        Self::Load(error)
    }
}

#[cfg(feature = "safe")]
impl From<cudarc::driver::DriverError> for Error {
    fn from(error: cudarc::driver::DriverError) -> Self {
        Self::Driver(error)
    }
}
