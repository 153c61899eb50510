//! A plan together with its buffers, for many runs.

use std::{fmt, ptr, sync::Arc};

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtrMut};

use super::{
    Buffers, Recording,
    buffers::{self, Borrowed},
    calls::Calls,
};
use crate::{
    Cudnn, Element, Error, Result,
    graph::Plan,
    safe::launch::{Launch, hold_back},
};

/// A [`Plan`] with its buffers, which stay borrowed for as long as this lives.
///
/// Its CUDA graph ends with it, and so cannot outlast them. Between runs, reach them through [`view`](Self::view) and [`view_mut`](Self::view_mut).
pub struct Bound<'a> {
    cudnn: &'a Cudnn,
    plan: &'a Plan,
    calls: Calls<'a>,
    recording: Recording,
    /// One for each port.
    buffers: Vec<Borrowed<'a>>,
    /// The ports whose buffers were lent since the last run. It never outgrows its capacity.
    lent: Vec<usize>,
    /// The other streams that buffers will be freed on.
    homes: Vec<Arc<CudaStream>>,
    /// Allocated, used and freed on the one stream.
    _scratch: CudaSlice<u8>,
}

impl Plan {
    /// Makes the checks of [`run`](Self::run) once, allocates the scratch memory, and captures the
    /// steps in a CUDA graph. Nothing is run.
    pub fn bind<'a>(&'a self, cudnn: &'a Cudnn, buffers: Buffers<'a>) -> Result<Bound<'a>> {
        let (stream, mut buffers) = (cudnn.stream(), buffers.for_ports(self)?);
        let ports = buffers::addresses(self, &mut buffers, &mut Launch::new(cudnn)?)?;
        // SAFETY: nothing but cuDNN sees it, and that expects no contents.
        let mut scratch = unsafe { stream.alloc(self.scratch_bytes().max(1)) }?;
        let address = ptr::without_provenance_mut(scratch.device_ptr_mut(stream).0 as usize);
        let mut homes = Vec::new();
        for home in buffers.iter().map(Borrowed::home) {
            if home != stream && !homes.contains(home) {
                homes.push(home.clone());
            }
        }
        let calls = Calls::new(self, cudnn, &ports, address)?;
        Ok(Bound {
            cudnn,
            plan: self,
            // SAFETY: `of` makes the context current, and only `run` launches the recording.
            recording: Recording::of(cudnn, || unsafe { calls.launch(cudnn) })?,
            calls,
            lent: Vec::with_capacity(buffers.len()),
            buffers,
            homes,
            _scratch: scratch,
        })
    }
}

impl Bound<'_> {
    /// Queues a run, as one launch of the CUDA graph. It allocates nothing.
    pub fn run(&mut self) -> Result<()> {
        self.cudnn.bind_uncaptured()?;
        let stream = self.cudnn.stream();
        for at in self.lent.drain(..) {
            self.buffers[at].reconcile(stream);
        }
        self.homes.iter().try_for_each(|home| stream.join(home))?;
        // Again, since waiting for a stream that is being captured draws ours into the capture.
        // SAFETY: the context is current. The buffers were checked and are still borrowed, and
        // each is freed on this stream or on one that waits for it below. The plan waits too.
        let queued = (self.cudnn.bind_uncaptured())
            .and_then(|()| unsafe { self.recording.launch(self.cudnn) });
        // At each run, since a `Bound` can be forgotten.
        (self.homes.iter()).for_each(|home| hold_back(home, stream));
        queued
    }

    /// Queues the steps on a stream that you are capturing, to mix them with other work.
    ///
    /// # Safety
    /// The graph holds the addresses of the buffers, of this one's scratch memory and of the plan's
    /// kernels. `self` must live until each launch of it has finished, and you must order those
    /// launches with all other use of the buffers, of `self` and of its `Cudnn`.
    pub unsafe fn run_in_capture(&mut self) -> Result<()> {
        self.cudnn.bind()?;
        // SAFETY: the context is current, the buffers were checked, and the caller keeps them.
        unsafe { self.calls.launch(self.cudnn) }
    }

    /// The buffer of `name`, to read between runs.
    pub fn view<T: Element>(&mut self, name: &str) -> Result<CudaView<'_, T>> {
        let at = self.lend(name)?;
        self.buffers[at].typed(name)
    }

    /// The buffer of `name`, to change between runs. It must have been given with [`Buffers::write`].
    pub fn view_mut<T: Element>(&mut self, name: &str) -> Result<CudaViewMut<'_, T>> {
        let at = self.lend(name)?;
        self.buffers[at].typed_mut(name)
    }

    /// One buffer to read and another to change, as for feeding an output back in.
    pub fn views<R: Element, W: Element>(
        &mut self,
        read: &str,
        write: &str,
    ) -> Result<(CudaView<'_, R>, CudaViewMut<'_, W>)> {
        let both = [self.lend(read)?, self.lend(write)?];
        let [from, to] = self.buffers.get_disjoint_mut(both).map_err(|_| {
            Error::InvalidArgument(format!("`{read}` is named twice; use `view_mut`"))
        })?;
        Ok((from.typed(read)?, to.typed_mut(write)?))
    }

    fn lend(&mut self, name: &str) -> Result<usize> {
        let at = self.plan.port(name)?;
        if !self.lent.contains(&at) {
            // Runs leave cudarc's events alone, which would cost more than the launch itself.
            self.buffers[at].reconcile(self.cudnn.stream());
            self.lent.push(at);
        }
        Ok(at)
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        for buffer in &mut self.buffers {
            buffer.reconcile(self.cudnn.stream());
        }
    }
}

impl fmt::Debug for Bound<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bound")
            .field("plan", self.plan)
            .finish_non_exhaustive()
    }
}
