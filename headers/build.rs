//! Embeds whatever `profiles/` and `snapshots/` hold, so a missing snapshot never stops regeneration.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let root = env::current_dir()?;
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    for (folder, extension) in [("profiles", "toml"), ("snapshots", "json")] {
        println!("cargo::rerun-if-changed={folder}");
        let mut rows = Vec::new();
        for entry in fs::read_dir(root.join(folder)).into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_some_and(|found| found == extension) {
                let stem = path.file_stem().unwrap_or_default();
                rows.push(format!("({stem:?}, include_str!({path:?})),"));
            }
        }
        rows.sort();
        let table = format!("&[{}]", rows.concat());
        fs::write(Path::new(&out).join(format!("{folder}.rs")), table)?;
    }
    Ok(())
}
