//! Engines on disk, one file each.
//!
//! A file is named by the SHA-256 of its key. It holds a line with the format's version, a line with
//! the SHA-256 of the rest, the key, an empty line, and cuDNN's own text for the engine.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

const HEADER: &str = "dnnbind plan cache, format 1\n";
/// Far above any engine. A foreign file of any size must not fill the memory.
const MOST_BYTES: u64 = 1 << 28;

/// The text stored for `key`. A file that is damaged, of another format or for another key is none.
pub(super) fn load(folder: &Path, key: &str) -> Option<String> {
    let path = path(folder, key);
    let is_plausible = |found: &fs::Metadata| found.is_file() && found.len() <= MOST_BYTES;
    fs::metadata(&path).ok().filter(is_plausible)?;
    let file = fs::read_to_string(path).ok()?;
    let (sum, body) = file.strip_prefix(HEADER)?.split_once('\n')?;
    let text = body.strip_prefix(key)?.strip_prefix('\n')?;
    (sum == hash(body)).then(|| text.into())
}

/// Readers see the earlier file or this one, whole. Of two writers, the later wins.
pub(super) fn store(folder: &Path, key: &str, text: &str) -> io::Result<()> {
    let body = format!("{key}\n{text}");
    fs::create_dir_all(folder)?;
    // Opened as any other file is, so that the user's umask decides who shares the cache.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(format!("{HEADER}{}\n{body}", hash(&body)).as_bytes())?;
    file.persist(path(folder, key))?;
    Ok(())
}

fn path(folder: &Path, key: &str) -> PathBuf {
    folder.join(hash(key) + ".plan")
}

fn hash(text: &str) -> String {
    let digest = Sha256::digest(text);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::thread;

    use proptest::prelude::*;

    use super::*;

    const KEY: &str = "gpu A\nmatmul\n";

    /// The name and the sum are `sha256sum`'s.
    #[test]
    fn an_entry_of_format_1_opens() {
        let folder = tempfile::tempdir().unwrap();
        let name = "1b0b40188138d4d8970a45534a9497898471937c21b7332f9c90c487388d340c.plan";
        let sum = "daeb6f1657d01ed6aa254e8fdb0a6c8421448e573ff51da7866784291b4701f5";
        let file = format!("dnnbind plan cache, format 1\n{sum}\ngpu A\nmatmul\n\n{{}}");
        fs::write(folder.path().join(name), file).unwrap();
        assert_eq!(load(folder.path(), KEY).as_deref(), Some("{}"));
    }

    #[test]
    fn a_foreign_entry_is_a_miss_and_is_replaced() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = &scratch.path().join("not/there/yet");
        assert_eq!(load(folder, KEY), None);
        for other in ["gpu B\nmatmul\n", "gpu A\nmatmul\nrelu\n", "gpu A\n"] {
            store(folder, other, "theirs").unwrap();
            fs::rename(path(folder, other), path(folder, KEY)).unwrap();
            assert_eq!(load(folder, KEY), None);
        }
        store(folder, KEY, "ours").unwrap();
        assert_eq!(load(folder, KEY).as_deref(), Some("ours"));

        let later = fs::read_to_string(path(folder, KEY)).unwrap();
        fs::write(path(folder, KEY), later.replace("format 1", "format 2")).unwrap();
        assert_eq!(load(folder, KEY), None);
    }

    #[test]
    fn readers_never_meet_half_an_entry() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path();
        let texts = ["a", "b", "c"].map(|letter| letter.repeat(100_000));
        store(folder, KEY, &texts[0]).unwrap();
        thread::scope(|scope| {
            for text in &texts {
                scope.spawn(|| (0..30).for_each(|_| store(folder, KEY, text).unwrap()));
            }
            (0..90).for_each(|_| assert!(texts.contains(&load(folder, KEY).unwrap())));
        });
        assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    }

    proptest! {
        #![proptest_config(crate::graph::plan::seeded())]

        #[test]
        fn any_damage_is_a_miss(text: String, at: prop::sample::Index, flip in 1u8.., cut: bool) {
            let folder = tempfile::tempdir().unwrap();
            store(folder.path(), KEY, &text).unwrap();
            prop_assert_eq!(load(folder.path(), KEY), Some(text));

            let mut bytes = fs::read(path(folder.path(), KEY)).unwrap();
            let at = at.index(bytes.len());
            match cut {
                true => bytes.truncate(at),
                false => bytes[at] ^= flip,
            }
            fs::write(path(folder.path(), KEY), bytes).unwrap();
            prop_assert_eq!(load(folder.path(), KEY), None);
        }
    }
}
