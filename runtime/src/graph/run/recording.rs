//! Work captured in a CUDA graph.

use std::{ptr, sync::Arc};

use cudarc::driver::{
    CudaContext,
    result::{self, stream::StreamKind},
    sys::{self, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED},
};

use crate::{Cudnn, Result, checked, safe::handle};

/// It holds addresses, and keeps nothing behind them alive.
#[derive(Debug)]
pub(crate) struct Recording {
    graph: sys::CUgraphExec,
    context: Arc<CudaContext>,
}

impl Recording {
    /// Records what `work` has the handle of `cudnn` queue, and runs none of it.
    pub fn of(cudnn: &Cudnn, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        cudnn.bind()?;
        // A stream of its own: the default one cannot be captured, and others may be shared.
        let stream = result::stream::create(StreamKind::NonBlocking)?;
        // SAFETY: the stream is of the handle's context, and is unset again before it is destroyed.
        let graph = unsafe {
            let graph = capture(cudnn, stream, work);
            checked::set_stream(&cudnn.handle, cudnn.stream().cu_stream().cast())?;
            result::stream::destroy(stream)?;
            graph?
        };
        let context = cudnn.stream().context().clone();
        Ok(Self { graph, context })
    }

    /// # Safety
    /// The context must be current, and all that was recorded must stay until the work has finished.
    pub unsafe fn launch(&self, cudnn: &Cudnn) -> Result<()> {
        // SAFETY: as the caller promises.
        Ok(unsafe { result::graph::launch(self.graph, cudnn.stream().cu_stream()) }?)
    }
}

/// # Safety
/// `stream` must be an idle one of the handle's context, which is current. It is left set.
unsafe fn capture(
    cudnn: &Cudnn,
    stream: sys::CUstream,
    work: impl FnOnce() -> Result<()>,
) -> Result<sys::CUgraphExec> {
    // SAFETY: as the caller promises. The graph is ours, and is not used after it is destroyed.
    unsafe {
        checked::set_stream(&cudnn.handle, stream.cast())?;
        // Relaxed, so that cuDNN may load its kernels, and other threads are not disturbed.
        result::stream::begin_capture(stream, CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let queued = work();
        let graph = result::stream::end_capture(stream);
        let mut ready = ptr::null_mut();
        let made = graph.and_then(|graph| {
            let made = sys::cuGraphInstantiateWithFlags(&mut ready, graph, 0).result();
            result::graph::destroy(graph).and(made)
        });
        if queued.is_err() && made.is_ok() {
            result::graph::exec_destroy(ready)?;
        }
        queued?;
        Ok(made.map(|()| ready)?)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        handle::bind_regardless(&self.context);
        // SAFETY: the graph is ours. The driver lets launches that are under way finish.
        (self.context).record_err(unsafe { result::graph::exec_destroy(self.graph) });
    }
}
