//! Checks that the installed driver exports every symbol listed in the file given.

use std::{env, error::Error, fs};

use dnnbind_sys::cuda;

fn main() -> Result<(), Box<dyn Error>> {
    let list = fs::read_to_string(env::args().nth(1).ok_or("usage: driver-exports FILE")?)?;
    let mut missing = Vec::new();
    for symbol in list.lines() {
        if !cuda::LIBRARY.exports(symbol)? {
            missing.push(symbol);
        }
    }
    let total = list.lines().count();
    println!(
        "the driver exports {} of {total} link names",
        total - missing.len()
    );
    if total == 0 || !missing.is_empty() {
        return Err(format!("missing: {}", missing.join(" ")).into());
    }
    Ok(())
}
