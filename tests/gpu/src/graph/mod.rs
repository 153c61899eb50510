//! Holds the graph layer against plain CPU computations.

mod arithmetic;
mod linear;
mod plans;
mod pointwise;
mod runs;
mod sheet;
mod statistics;

use std::{
    any::type_name,
    env,
    io::{self, BufRead, BufReader, PipeWriter, Write},
    path::Path,
    process::{self, Command},
    thread,
};

use dnnbind::{
    Cudnn,
    graph::Graph,
    half::{bf16, f16},
};

use crate::{Outcome, Report, data::Real};
use sheet::Sheet;

struct Job {
    about: String,
    test: fn(&Sheet) -> Outcome,
    turn: usize,
}

fn jobs<T: Real>() -> Vec<Job> {
    type Test = fn(&Sheet) -> Outcome;
    let tests: [(&str, Test, usize); 18] = [
        ("exhaustive", linear::exhaustive::<T>, 1),
        ("convolution", linear::convolution::<T>, 35),
        ("fused", linear::fused::<T>, 10),
        ("epilogue", linear::epilogue::<T>, 18),
        ("matmul", linear::matmul::<T>, 18),
        ("gram", linear::gram::<T>, 2),
        ("attention", linear::attention::<T>, 30),
        ("reduction", statistics::reduction::<T>, 63),
        ("softmax", statistics::softmax::<T>, 3),
        ("pooling", statistics::pooling::<T>, 30),
        ("batch-norm", statistics::batch_norm::<T>, 10),
        ("layer-norm", statistics::layer_and_rms_norm::<T>, 10),
        ("function", pointwise::function::<T>, pointwise::count()),
        ("mixture", pointwise::mixture::<T>, 14),
        ("index", pointwise::index::<T>, 4),
        ("large", pointwise::large::<T>, 10),
        ("broadcast", pointwise::broadcast::<T>, 40),
        ("program", pointwise::program::<T>, 24),
    ];
    let element = type_name::<T>().rsplit(':').next().unwrap_or_default();
    let turns = |(name, test, turns): (&'static str, Test, usize)| {
        (0..turns).map(move |turn| Job {
            about: format!("{name} {element} {turn}:"),
            test,
            turn,
        })
    };
    tests.into_iter().flat_map(turns).collect()
}

/// Set for a child process, to its share of the cases: the first, and the step to each next one.
const SHARE: &str = "DNNBIND_TEST_SHARE";

/// Runs the cases whose names start with any of `only`, or all.
///
/// Most of the time goes to compiling kernels, which threads take turns at, so there is a process
/// for each core. A second run with the same `cache` compiles little.
pub fn all(cache: &Path, only: &[&str], report: &mut Report) -> Outcome {
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|each| name.starts_with(each));
    if let Some((first, step)) = env::var(SHARE).unwrap_or_default().split_once(' ') {
        let all = [jobs::<f16>(), jobs::<bf16>(), jobs::<f32>()].into_iter();
        let wanted = (0..)
            .zip(all.flatten())
            .filter(|(_, job)| is_wanted(&job.about));
        return share(cache, wanted.skip(first.parse()?).step_by(step.parse()?));
    }
    let cores = thread::available_parallelism()?.get().min(16);
    let start = |first, output: &PipeWriter| {
        let mut command = Command::new(env::current_exe()?);
        command
            .args(env::args().skip(1))
            .env(SHARE, format!("{first} {cores}"));
        command.stdout(output.try_clone()?).spawn()
    };
    // One pipe for all, so that failures show as they happen. Each line is one short write.
    let (lines, writer) = io::pipe()?;
    let children: Result<Vec<_>, _> = (0..cores).map(|first| start(first, &writer)).collect();
    drop(writer);
    for line in BufReader::new(lines).lines() {
        match line?.split_once('\t') {
            Some((about, "ok")) => report.record(about, Ok(())),
            Some((about, error)) => report.record(about, Err(error.into())),
            None => {}
        }
    }
    for mut child in children? {
        let status = child.wait()?;
        if !status.success() {
            report.record("a share of the cases", Err(status.to_string().into()));
        }
    }

    let cudnn = Cudnn::on_device(0)?;
    for (name, test) in plans::TESTS.iter().chain(runs::TESTS) {
        if is_wanted(name) {
            report.record(name, test(&cudnn));
        }
    }
    Ok(())
}

/// Prints a line for each case, and ends the process.
fn share(cache: &Path, jobs: impl Iterator<Item = (u64, Job)>) -> Outcome {
    let cudnn = Cudnn::on_device(0)?;
    for (seed, Job { about, test, turn }) in jobs {
        let sheet = Sheet {
            cudnn: &cudnn,
            graph: Graph::new(),
            turn,
            rng: fastrand::Rng::with_seed(seed).into(),
            cache,
            about: about.into(),
            ports: Default::default(),
            rounds_to_tf32: false.into(),
        };
        let verdict = test(&sheet).map_or_else(|error| error.to_string(), |()| "ok".into());
        let line = format!("{}\t{verdict}\n", sheet.about.borrow());
        io::stdout().write_all(line.as_bytes())?;
    }
    process::exit(0)
}
