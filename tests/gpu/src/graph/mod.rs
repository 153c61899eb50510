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
    path::Path,
    sync::{Mutex, PoisonError},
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
    let tests: [(&str, Test, usize); 14] = [
        ("convolution", linear::convolution::<T>, 35),
        ("fused", linear::fused::<T>, 10),
        ("matmul", linear::matmul::<T>, 18),
        ("gram", linear::gram::<T>, 1),
        ("attention", linear::attention::<T>, 30),
        ("reduction", statistics::reduction::<T>, 63),
        ("softmax", statistics::softmax::<T>, 3),
        ("pooling", statistics::pooling::<T>, 30),
        ("batch-norm", statistics::batch_norm::<T>, 10),
        ("layer-norm", statistics::layer_and_rms_norm::<T>, 10),
        ("function", pointwise::function::<T>, pointwise::count()),
        ("index", pointwise::index::<T>, 4),
        ("large", pointwise::large::<T>, 3),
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

/// Runs the cases whose names start with any of `only`, or all.
///
/// Most of the time goes to compiling kernels, so the cases share the cores, and a second run is
/// quick if it is given the same `cache`.
pub fn all(cache: &Path, only: &[&str], report: &mut Report) -> Outcome {
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|each| name.starts_with(each));
    let all = [jobs::<f16>(), jobs::<bf16>(), jobs::<f32>()].into_iter();
    let seeded = (0..).zip(all.flatten());
    let queue: Vec<_> = seeded.filter(|(_, job)| is_wanted(&job.about)).collect();
    let (queue, shared) = (Mutex::new(queue), Mutex::new(&mut *report));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let work = || -> Outcome {
        let context = Cudnn::on_device(0)?.stream().context().clone();
        let cudnn = Cudnn::new(context.new_stream()?)?;
        while let Some((seed, Job { about, test, turn })) = next() {
            let sheet = Sheet {
                cudnn: &cudnn,
                graph: Graph::new(),
                turn,
                rng: fastrand::Rng::with_seed(seed).into(),
                cache,
                about: about.into(),
                ports: Default::default(),
            };
            let outcome = test(&sheet);
            let mut report = shared.lock().unwrap_or_else(PoisonError::into_inner);
            report.record(&sheet.about.borrow(), outcome);
        }
        Ok(())
    };
    thread::scope(|scope| -> Outcome {
        let workers = (0..thread::available_parallelism()?.get()).map(|_| scope.spawn(work));
        let workers: Vec<_> = workers.collect();
        (workers.into_iter()).try_for_each(|worker| worker.join().map_err(|_| "a case panicked")?)
    })?;

    let cudnn = Cudnn::on_device(0)?;
    for (name, test) in plans::TESTS.iter().chain(runs::TESTS) {
        if is_wanted(name) {
            report.record(name, test(&cudnn));
        }
    }
    Ok(())
}
