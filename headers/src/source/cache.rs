//! Downloads pinned wheels with the user's own pip, checks them, and keeps them unpacked.

use std::{
    env, fs,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Command,
};

use sha2::{Digest, Sha256};

use super::pins::{Pin, Platform, Wheel};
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
            .map(|(name, package)| Ok(self.unpacked(name, &package.linux)?.join(&package.include)))
            .collect()
    }

    /// The folder of binaries in the package that holds the library's header.
    pub fn library_dir(&self, pin: &Pin, platform: Platform) -> Result<PathBuf, Error> {
        let located = pin.packages.first().and_then(|(name, package)| {
            let wheel = match platform {
                Platform::Linux => &package.linux,
                Platform::Windows => package.windows.as_ref()?,
            };
            Some((name, wheel, wheel.libraries.as_ref()?))
        });
        let (name, wheel, folder) = located.ok_or_else(|| {
            let cause = format!("{} has no `libraries` folder for {platform:?}", pin.name);
            Error::invalid("pins.toml", cause)
        })?;
        Ok(self.unpacked(name, wheel)?.join(folder))
    }

    fn unpacked(&self, package: &str, wheel: &Wheel) -> Result<PathBuf, Error> {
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
        let installed = download(package, &wheel.tag, &staging)
            .map_err(|cause| Error::Download {
                package: label.clone(),
                cause,
            })
            .and_then(|archive| {
                eprintln!("Checking and unpacking {label}");
                verify(&archive, &label, &wheel.sha256)?;
                let contents = staging.join("contents");
                unpack(&archive, &contents).map_err(Error::io(&archive))?;
                fs::rename(&contents, &folder).map_err(Error::io(&folder))
            });
        let cleaned = fs::remove_dir_all(&staging).map_err(Error::io(&staging));
        installed.and(cleaned).map(|()| folder)
    }
}

fn download(package: &str, tag: &str, into: &Path) -> Result<PathBuf, String> {
    let status = Command::new("python3")
        .args(["-m", "pip", "download", "--no-deps", "--no-cache-dir"])
        .args(["--only-binary", ":all:", "--progress-bar", "on"])
        .args(["--platform", tag, package, "--dest"])
        .arg(into)
        .stdout(io::stderr())
        .status()
        .map_err(|error| format!("python3 did not start ({error}); install python3-pip"))?;
    if !status.success() {
        return Err(format!("pip failed ({status})"));
    }
    let entries = fs::read_dir(into).map_err(|error| error.to_string())?;
    let mut paths = entries.flatten().map(|entry| entry.path());
    paths
        .find(|path| path.extension().is_some_and(|extension| extension == "whl"))
        .ok_or_else(|| "pip saved no wheel".to_owned())
}

fn verify(archive: &Path, package: &str, expected: &str) -> Result<(), Error> {
    let found = sha256(archive).map_err(Error::io(archive))?;
    if found == expected {
        return Ok(());
    }
    Err(Error::Hash {
        package: package.to_owned(),
        expected: expected.to_owned(),
        found,
    })
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut file = fs::File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => break,
            count => hasher.update(&buffer[..count]),
        }
    }
    let digest = hasher.finalize();
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn unpack(archive: &Path, into: &Path) -> io::Result<()> {
    let file = io::BufReader::new(fs::File::open(archive)?);
    Ok(zip::ZipArchive::new(file)?.extract(into)?)
}
