//! Keeps the pinned packages unpacked.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::{
    download,
    pins::{Pin, Platform, Registry, Wheel},
};
use crate::Error;

/// A folder of unpacked packages, outside the checkout because NVIDIA's files may not be passed on.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    may_download: bool,
}

impl Cache {
    /// `DNNBIND_CACHE`, or `dnnbind` in the user's cache folder. It reports downloads on stderr.
    pub fn open() -> Result<Self, Error> {
        let chosen = env::var_os("DNNBIND_CACHE").filter(|path| !path.is_empty());
        let root = chosen
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("dnnbind")))
            .ok_or(Error::NoCache)?;
        Ok(Self {
            root: std::path::absolute(&root).map_err(Error::io(root))?,
            may_download: true,
        })
    }

    /// The same cache, for which a missing package is an error.
    pub fn without_downloads(self) -> Self {
        Self {
            may_download: false,
            ..self
        }
    }

    /// The cache's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folders in which the library's headers, and those they include, are found.
    pub fn include_dirs(&self, pin: &Pin) -> Result<Vec<PathBuf>, Error> {
        let packages = pin.packages.iter();
        packages
            .map(|(name, package)| {
                Ok(self
                    .unpacked(name, package.registry, &package.linux)?
                    .join(&package.include))
            })
            .collect()
    }

    /// The folder of binaries in the package that holds the library's header.
    pub fn library_dir(&self, pin: &Pin, platform: Platform) -> Result<PathBuf, Error> {
        let located = pin.packages.first().and_then(|(name, package)| {
            let wheel = match platform {
                Platform::Linux => &package.linux,
                Platform::Windows => package.windows.as_ref()?,
            };
            Some((name, package.registry, wheel, wheel.libraries.as_ref()?))
        });
        let (name, registry, wheel, folder) = located.ok_or_else(|| {
            let cause = format!("{} has no `libraries` folder for {platform:?}", pin.name);
            Error::invalid("pins.toml", cause)
        })?;
        Ok(self.unpacked(name, registry, wheel)?.join(folder))
    }

    /// Downloads a wheel that is not pinned yet, and returns its SHA-256.
    pub fn wheel_hash(&self, package: &str, tag: &str) -> Result<String, Error> {
        fs::create_dir_all(&self.root).map_err(Error::io(&self.root))?;
        let staging = tempfile::tempdir_in(&self.root).map_err(Error::io(&self.root))?;
        download::wheel_hash(package, tag, staging.path())
    }

    fn unpacked(&self, package: &str, registry: Registry, wheel: &Wheel) -> Result<PathBuf, Error> {
        // With the hash in the name, a changed pin cannot be served from an older download.
        let name = package.replace("==", "-");
        let folder = self
            .root
            .join(format!("{name}-{}-{:.12}", wheel.tag, wheel.sha256));
        if folder.is_dir() {
            return Ok(folder);
        }
        let label = format!("{package} ({})", wheel.tag);
        if !self.may_download {
            return Err(Error::Download {
                package: label,
                cause: format!("downloads are off, and {} lacks it", self.root.display()),
            });
        }

        fs::create_dir_all(&self.root).map_err(Error::io(&self.root))?;
        let lock_path = self.root.join("lock");
        let lock = fs::File::create(&lock_path).map_err(Error::io(&lock_path))?;
        lock.lock().map_err(Error::io(&lock_path))?;
        if folder.is_dir() {
            return Ok(folder);
        }
        // The lock makes this folder ours, so an interrupted run's remains can go.
        let staging = self.root.join("partial");
        if staging.exists() {
            fs::remove_dir_all(&staging).map_err(Error::io(&staging))?;
        }
        fs::create_dir(&staging).map_err(Error::io(&staging))?;

        eprintln!("Downloading {label} into {}", self.root.display());
        let installed = download::fetch(package, registry, wheel, &staging)
            .and_then(|contents| fs::rename(contents, &folder).map_err(Error::io(&folder)));
        let cleaned = fs::remove_dir_all(&staging).map_err(Error::io(&staging));
        installed.and(cleaned).map(|()| folder)
    }
}
