//! The worker for the contestants in Rust. `bench.py` starts it.

mod classic;
mod ours;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    dnnbind_speed::serve(|contestant, case| match contestant {
        "cudarc" => classic::prepare(case),
        "dnnbind" => ours::prepare(case, false),
        "dnnbind-graph" => ours::prepare(case, true),
        _ => bail!("unknown contestant {contestant}"),
    })
}
