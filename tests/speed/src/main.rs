//! The worker for the contestants in Rust. `bench.py` starts it.

mod classic;
mod ours;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    dnnbind_speed::serve(|contestant, case| match contestant {
        "cudarc" => classic::prepare(case),
"dnnbind" => ours::prepare(case, false, false),
"dnnbind-captured" => ours::prepare(case, false, true),
"dnnbind-graph" => ours::prepare(case, true, false),
        _ => bail!("unknown contestant {contestant}"),
    })
}
