//! `cargo xtask bench`.

use anyhow::{Result, ensure};
use dnnbind_headers::Platform;

use crate::{run, system, testing};

/// Each is the program `tests/src/bin/bench-NAME.rs`, which fails if it misses its target.
pub const NAMES: &[&str] = &["call", "build", "generator"];

pub fn run_named(only: Option<&str>) -> Result<()> {
    testing::ensure_supported_host()?;
    system::install(system::for_benchmarks())?;
    testing::fetch(&[Platform::Linux])?;
    let mut missed = Vec::new();
    for name in NAMES
        .iter()
        .filter(|name| only.is_none_or(|only| only == **name))
    {
        println!("--- {name}");
        let mut command = testing::cargo("run");
        command.args([
            "--quiet",
            "--release",
            "--package",
            "dnnbind-tests",
            "--bin",
        ]);
        if run(command.arg(format!("bench-{name}"))).is_err() {
            missed.push(*name);
        }
    }
    ensure!(
        missed.is_empty(),
        "failed or missed the target: {}",
        missed.join(", ")
    );
    Ok(())
}
