//! From a graph to kernels.

mod cache;
mod chains;
mod classic;
mod descriptors;
pub(super) mod engine;
mod frame;
mod lower;
mod matmul;
mod options;
mod planner;
mod recipe;
mod scratch;
mod supplier;
mod tune;

use std::{cell::RefCell, fmt, sync::Arc, time::Duration};

use cudarc::driver::{CudaContext, CudaStream};
pub use options::{Options, Progress};
pub(super) use {classic::Classic, descriptors::ALIGNMENT, recipe::Place};

use super::{Graph, build::program::Port};
use crate::{Cudnn, Error, Layout, Result, error::require, safe::handle};
use planner::Planner;
use scratch::Need;

/// The kernels that compute a [`Graph`]. It holds no buffers.
///
/// It runs with any [`Cudnn`] of the context that it was made in. It can move to another thread but
/// cannot be shared. Dropping it waits for the streams that it ran on.
#[derive(Debug)]
pub struct Plan {
    pub(super) ports: Vec<Port>,
    pub(super) steps: Vec<Step>,
    /// Where each storage is.
    pub(super) homes: Vec<Home>,
    /// Where each step's workspace is in the scratch memory.
    pub(super) workspaces: Vec<usize>,
    scratch_bytes: usize,
    cache_failure: Option<String>,
    pub(super) streams: RefCell<Vec<Arc<CudaStream>>>,
    // Last, since the kernels above belong to it.
    pub(super) context: Arc<CudaContext>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Home {
    Port(usize),
    Scratch(usize),
}

/// One call to cuDNN within a [`Plan`]. It displays as the operations that it computes.
#[derive(Debug)]
pub struct Step {
    about: String,

    pub(super) kernel: Kernel,
    /// Of each slot of its recipe, or of a classic call's source and target.
    pub(super) places: Vec<Place>,
}

#[derive(Debug)]
pub(super) enum Kernel {
    Graph(engine::Engine),
    Classic(Classic),
}

/// How a [`Step`] came by its engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    /// It was the first that cuDNN offered, or the only one.
    Heuristics,
    /// It was the fastest, at this time for a launch.
    Measured(Duration),
    /// It was in the plan cache.
    Cache,
    /// It is a copy, a pooling or a reduction through cuDNN's classic API, which leaves no choice.
    Classic,
}

impl Graph {
    /// Chooses and builds the kernels for the outputs, on the GPU of `cudnn`.
    ///
    /// It fails with the first mistake in the graph, or with [`Error::NoEngine`].
    pub fn plan(&self, cudnn: &Cudnn, options: Options) -> Result<Plan> {
        // A copy, since the progress callback could add to the graph.
        let program = self.program()?.clone();
        require!(
            program.ports.iter().any(|port| port.is_output),
            "the graph computes nothing; name a result with `Graph::output`"
        );
        cudnn.bind_uncaptured()?;
        let planner = Planner::run(cudnn, &program, options)?;
        let (homes, workspaces, scratch_bytes) = settle(&planner);
        let Planner {
            steps, supplier, ..
        } = planner;
        Ok(Plan {
            cache_failure: supplier.cache_failure,
            ports: program.ports.clone(),
            steps,
            homes,
            workspaces,
            scratch_bytes,
            streams: RefCell::default(),
            context: cudnn.stream().context().clone(),
        })
    }
}

/// The home of each storage, the offset of each workspace, and the size of the scratch memory.
fn settle(planner: &Planner) -> (Vec<Home>, Vec<usize>, usize) {
    let (steps, ports) = (&planner.steps, &planner.program.ports);
    let workspace = |(at, step): (usize, &Step)| Need {
        bytes: step.workspace_bytes(),
        steps: at..=at,
    };
    let mut needs: Vec<_> = steps.iter().enumerate().map(workspace).collect();
    let mut homes = Vec::new();
    for (storage, bytes) in planner.sizes.iter().enumerate() {
        let uses = |step: &Step| step.places.contains(&Place::Stored(storage));
        let life = (steps.iter().position(uses)).zip(steps.iter().rposition(uses));
        let port = ports.iter().position(|port| port.storage == storage);
        homes.push(port.map_or(Home::Scratch(needs.len()), Home::Port));
        if let (None, Some((first, last))) = (port, life) {
            let (bytes, steps) = (*bytes, first..=last);
            needs.push(Need { bytes, steps });
        }
    }
    let (offsets, bytes) = scratch::place(&needs);
    for home in &mut homes {
        if let Home::Scratch(need) = home {
            *need = offsets.get(*need).copied().unwrap_or_default();
        }
    }
    (homes, offsets[..steps.len()].to_vec(), bytes)
}

impl Plan {
    /// The layout of the input or output `name`.
    pub fn layout(&self, name: &str) -> Result<Layout> {
        self.port(name).map(|at| self.ports[at].layout)
    }

    /// The calls that a run makes, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The device memory that a run needs beside the buffers: workspace, and tensors between steps.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// Why the plan cache could not be written, if so. The plan itself is whole.
    pub fn cache_failure(&self) -> Option<&str> {
        self.cache_failure.as_deref()
    }

    pub(super) fn port(&self, name: &str) -> Result<usize> {
        let found = self.ports.iter().position(|port| port.name == name);
        found.ok_or_else(|| {
            let names: Vec<_> = self.ports.iter().map(|port| &port.name).collect();
            Error::InvalidArgument(format!(
                "the graph has no input or output `{name}`; it has {names:?}"
            ))
        })
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // Kernels that were compiled at run time are unloaded with their engines.
        handle::bind_regardless(&self.context);
        for stream in self.streams.get_mut() {
            handle::wait_regardless(stream);
        }
    }
}

impl Step {
    /// The bytes of workspace that its engine needs.
    pub fn workspace_bytes(&self) -> usize {
        match &self.kernel {
            Kernel::Graph(engine) => engine.workspace,
            Kernel::Classic(call) => call.workspace,
        }
    }

    /// How its engine was chosen.
    pub fn choice(&self) -> Choice {
        match &self.kernel {
            Kernel::Graph(engine) => engine.choice,
            Kernel::Classic(_) => Choice::Classic,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.about)
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
