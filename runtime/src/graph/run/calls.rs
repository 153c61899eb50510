//! A plan's steps, with every address filled in.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::driver::{CudaStream, sys::cuStreamQuery};

use super::buffers::{self, Buffers};
use crate::{
    Cudnn, Result,
    backend::VariantPack,
    error::require,
    graph::{
        Plan,
        plan::{Classic, Home, Kernel, Place, engine},
    },
    safe::launch::Launch,
};

pub(super) struct Calls<'p>(Vec<Call<'p>>);

enum Call<'p> {
    Graph(&'p engine::Engine, VariantPack),
    Classic(&'p Classic, [*mut c_void; 3]),
}

impl<'p> Calls<'p> {
    /// They will run on the stream of `cudnn`.
    pub fn new(
        plan: &'p Plan,
        cudnn: &Cudnn,
        ports: &[*mut c_void],
        scratch: *mut c_void,
    ) -> Result<Self> {
        let stream = cudnn.stream();
        require!(
            *stream.context() == plan.context,
            "the plan was made in another context (on GPU {}) than this `Cudnn` (on GPU {}); \
             plan the graph again",
            plan.context.ordinal(),
            stream.context().ordinal()
        );
        plan.remember(stream);

        let address = |place: &Place| match place {
            Place::Passing => None,
            Place::Constant(number) => Some(ptr::from_ref(number).cast_mut().cast()),
            Place::Stored(storage) => Some(match plan.homes[*storage] {
                Home::Port(at) => ports[at],
                Home::Scratch(offset) => scratch.wrapping_byte_add(offset),
            }),
        };
        let mut calls = Vec::new();
        for (step, offset) in plan.steps.iter().zip(&plan.workspaces) {
            let workspace = scratch.wrapping_byte_add(*offset);
            let addresses = step.places.iter().map(address);
            calls.push(match &step.kernel {
                Kernel::Graph(engine) => Call::Graph(engine, engine::pack(addresses, workspace)?),
                Kernel::Classic(call) => {
                    let [x, y] = [0, 1].map(|at| address(&step.places[at]).unwrap_or_default());
                    Call::Classic(call, [x, y, workspace])
                }
            });
        }
        Ok(Self(calls))
    }

    /// # Safety
    /// `cudnn` must be the one given to `new`, with its context current. The addresses must fit the
    /// plan, and their memory stay until the work has finished.
    pub unsafe fn launch(&self, cudnn: &Cudnn) -> Result<()> {
        // SAFETY: as the caller promises. Constants are in the plan, which is borrowed.
        self.0.iter().try_for_each(|call| unsafe {
            match call {
                Call::Graph(engine, pack) => engine.launch(cudnn, pack),
                Call::Classic(call, addresses) => call.launch(cudnn, *addresses),
            }
        })
    }
}

impl Plan {
    /// Notes a stream to wait for, and lets go of those that are idle and that nobody else has.
    fn remember(&self, stream: &Arc<CudaStream>) {
        let mut streams = self.streams.borrow_mut();
        // SAFETY: the stream is alive.
        let is_idle =
            |each: &CudaStream| unsafe { cuStreamQuery(each.cu_stream()) }.result().is_ok();
        streams.retain(|each| Arc::strong_count(each) > 1 || !is_idle(each));
        if !streams.iter().any(|each| Arc::ptr_eq(each, stream)) {
            streams.push(stream.clone());
        }
    }

    /// Queues one run on the stream of `cudnn`. For many on the same buffers, [`bind`](Self::bind) them.
    ///
    /// It checks each buffer's element type, length, alignment and context, and that no output
    /// overlaps another buffer.
    pub fn run(&self, cudnn: &Cudnn, buffers: Buffers) -> Result<()> {
        let mut buffers = buffers.for_ports(self)?;
        let mut launch = Launch::new(cudnn)?;
        let ports = buffers::addresses(self, &mut buffers, &mut launch)?;
        let calls = Calls::new(self, cudnn, &ports, launch.workspace(self.scratch_bytes())?)?;
        // SAFETY: the buffers fit their ports, and `launch` vouches for the context and all memory.
        unsafe { calls.launch(cudnn) }
    }
}
