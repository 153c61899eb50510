//! The `format` number that every stored file begins with.

use serde::{Deserialize, de::DeserializeOwned};

use crate::Error;

/// Read before the rest, so that a newer file is reported as newer and not as malformed.
#[derive(Deserialize)]
pub(crate) struct Stamp {
    format: u32,
}

impl Stamp {
    pub(crate) fn check(&self, what: &str, supported: u32) -> Result<(), Error> {
        match self.format {
            0 => Err(Error::invalid(what, "`format` starts at 1")),
            found if found > supported => Err(Error::NewerFormat {
                what: what.to_owned(),
                found,
                supported,
            }),
            _ => Ok(()),
        }
    }
}

pub(crate) fn from_toml<T: DeserializeOwned>(
    what: &str,
    text: &str,
    supported: u32,
) -> Result<T, Error> {
    let invalid = |cause: toml::de::Error| Error::invalid(what, cause);
    let stamp: Stamp = toml::from_str(text).map_err(invalid)?;
    stamp.check(what, supported)?;
    toml::from_str(text).map_err(invalid)
}
