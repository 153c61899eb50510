//! Takes the steps that its arguments name, in order, and prints what the loader makes of each.

use std::{env, error::Error, fs, ptr, sync::Barrier, thread};

use dnnbind_sys::cudnn::*;

fn main() {
    for step in env::args().skip(1) {
        let (name, value) = step.split_once('=').unwrap_or((&step, ""));
        match take(name, value) {
            Ok(text) => println!("{name}: {text}"),
            Err(error) => println!("{name} failed: {error}"),
        }
    }
}

fn take(step: &str, value: &str) -> Result<String, Box<dyn Error>> {
    // SAFETY: the files opened are cuDNN's, and each function gets a local or takes no pointer.
    // The one that is given nulls is only called where it does not exist.
    Ok(unsafe {
        match step {
            "hold" => format!(
                "{:?}",
                Box::leak(Box::new(libloading::Library::new(value)?))
            ),
            "from" => LIBRARY.load_from(value)?.origin().to_owned(),
            "version" => cudnnGetVersion()?.to_string(),
            "origin" => LIBRARY.load()?.origin().to_owned(),
            "skipped" => LIBRARY.load()?.passed_over().join("; "),
            "companions" => format!("{:?}", LIBRARY.load()?.load_companions()?),
            "mapped" => fs::read_to_string("/proc/self/maps")?,
            "newer" => cudnnSubquadraticOpsVersionCheck()?.to_string(),
            "undated" => {
                let (to, from, float) = (ptr::null_mut(), ptr::null(), CUDNN_DATA_FLOAT);
                let none = cudnnCausalConv1dActivation_t(0);
                let stream = ptr::null_mut();
                cudnnCausalConv1dNwhForward(stream, from, from, from, to, 0, 0, 0, 0, float, none)?
                    .to_string()
            }
            "heuristics" => {
                let kind = CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR;
                cudnnBackendCreateDescriptor(kind, &mut ptr::null_mut())?.to_string()
            }
            "lacking" => {
                let mut names = value.split(',').collect::<Vec<_>>();
                names.retain(|name| !LIBRARY.exports(name).unwrap_or(false));
                format!("{names:?}")
            }
            "threads" => {
                let start = Barrier::new(16);
                let ask = || {
                    start.wait();
                    cudnnGetVersion().ok()
                };
                let mut answers = thread::scope(|scope| {
                    let threads: Vec<_> = (0..16).map(|_| scope.spawn(ask)).collect();
                    threads
                        .into_iter()
                        .map(|each| each.join().ok().flatten())
                        .collect::<Vec<_>>()
                });
                answers.dedup();
                format!("{answers:?}")
            }
            _ => return Err("no such step".into()),
        }
    })
}
