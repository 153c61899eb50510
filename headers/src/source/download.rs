//! Downloads a package with the user's own client, so that their mirrors and proxies apply.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Command,
};

use sha2::{Digest, Sha256};

use super::pins::{Registry, Wheel};
use crate::Error;

/// Returns the folder, within `staging`, of the package's checked contents.
pub(super) fn fetch(
    package: &str,
    registry: Registry,
    wheel: &Wheel,
    staging: &Path,
) -> Result<PathBuf, Error> {
    let label = format!("{package} ({})", wheel.tag);
    let failed = |cause| Error::Download {
        package: label.clone(),
        cause,
    };
    match registry {
        Registry::Pypi => {
            let python = wheel.python.as_deref();
            let archive = pip(package, &wheel.tag, python, staging).map_err(failed)?;
            eprintln!("Checking and unpacking {label}");
            verify(&archive, &label, &wheel.sha256)?;
            let contents = staging.join("contents");
            unpack(&archive, &contents).map_err(Error::io(&archive))?;
            Ok(contents)
        }
        Registry::CondaForge => {
            micromamba(package, &wheel.tag, staging).map_err(failed)?;
            let stem = format!("{}-{}", package.replace("==", "-"), wheel.tag);
            let archive = find(&staging.join("pkgs"), &format!("{stem}.tar.bz2"));
            let archive = archive.ok_or_else(|| failed("micromamba saved no archive".into()))?;
            verify(&archive, &label, &wheel.sha256)?;
            Ok(archive.with_file_name(stem))
        }
    }
}

pub(super) fn wheel_hash(package: &str, tag: &str, staging: &Path) -> Result<String, Error> {
    let failed = |cause| Error::Download {
        package: format!("{package} ({tag})"),
        cause,
    };
    let archive = pip(package, tag, None, staging).map_err(failed)?;
    sha256(&archive).map_err(Error::io(&archive))
}

fn pip(package: &str, tag: &str, python: Option<&str>, into: &Path) -> Result<PathBuf, String> {
    let mut command = Command::new("python3");
    command
        .args(["-m", "pip", "download", "--no-deps", "--no-cache-dir"])
        .args(["--only-binary", ":all:", "--progress-bar", "on"])
        .args(python.map(|release| format!("--python-version={release}")))
        .args(["--platform", tag, package, "--dest"])
        .arg(into);
    run("pip", &mut command)?;
    find(into, ".whl").ok_or_else(|| "pip saved no wheel".to_owned())
}

fn micromamba(package: &str, build: &str, root: &Path) -> Result<(), String> {
    let mut command = Command::new("micromamba");
    command
        .args([
            "create",
            "--yes",
            "--download-only",
            "--no-deps",
            "--name",
            "unused",
        ])
        .args([
            "--override-channels",
            "--channel",
            "conda-forge",
            "--platform",
            "linux-64",
        ])
        .arg(format!("{package}={build}"))
        .env("MAMBA_ROOT_PREFIX", root)
        .env("CONDA_PKGS_DIRS", root.join("pkgs"));
    run("micromamba", &mut command)
}

fn run(client: &str, command: &mut Command) -> Result<(), String> {
    match command.stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{client} failed ({status})")),
        Err(error) => Err(format!("{client} did not start ({error}); install it")),
    }
}

/// A file at any depth in `folder` whose name has this ending.
fn find(folder: &Path, ending: &str) -> Option<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries
        .map(|entry| entry.into_path())
        .find(|path| path.to_string_lossy().ends_with(ending))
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
