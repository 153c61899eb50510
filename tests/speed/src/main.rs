//! The worker for the contestants in Rust. `bench.py` starts it.

mod classic;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    dnnbind_speed::serve(|contestant, case| match contestant {
        "cudarc" => classic::prepare(case),
        _ => bail!("unknown contestant {contestant}"),
    })
}
