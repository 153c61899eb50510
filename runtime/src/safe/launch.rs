//! The one place where a buffer becomes a device pointer.

use std::{ffi::c_void, ptr, sync::Arc};

use cudarc::driver::{CudaStream, DevicePtrMut, SyncOnDrop};

use super::{Buffer, BufferMut, Cudnn, Element, Input, Output, element::Factor, handle};
use crate::{Result, checked::TensorDescriptor, error::require};

/// Keeps the buffers of one call borrowed, and in order with other streams, until it is dropped.
///
/// Each pointer that it gives is to memory of the handle's context that is long enough, and that
/// cannot be freed before the work queued during its life has finished.
pub(crate) struct Launch<'a> {
    cudnn: &'a Cudnn,
    guards: Vec<SyncOnDrop<'a>>,
    /// The other streams that buffers were allocated on, and will be freed on.
    homes: Vec<Arc<CudaStream>>,
}

/// A tensor to read, as cuDNN takes it.
pub(crate) struct Source {
    pub descriptor: TensorDescriptor,
    pub data: *const c_void,
}

/// A tensor to write, as cuDNN takes it.
pub(crate) struct Target {
    pub descriptor: TensorDescriptor,
    pub data: *mut c_void,
    pub alpha: Factor,
    pub beta: Factor,
}

impl<'a> Launch<'a> {
    pub fn new(cudnn: &'a Cudnn) -> Result<Self> {
        cudnn.bind_uncaptured()?;
        Ok(Self {
            cudnn,
            guards: Vec::new(),
            homes: Vec::new(),
        })
    }

    pub fn source<'b: 'a, T: Element>(&mut self, name: &str, x: Input<'b, T>) -> Result<Source> {
        Ok(Source {
            descriptor: x.layout.describe(T::DATA_TYPE)?,
            data: self.read(name, x.buffer, x.layout.buffer_len())?,
        })
    }

    pub fn target<'b: 'a, T: Element>(&mut self, name: &str, y: Output<'b, T>) -> Result<Target> {
        Ok(Target {
            descriptor: y.layout.describe(T::DATA_TYPE)?,
            data: self.write(name, y.buffer, y.layout.buffer_len())?,
            alpha: Factor::of::<T>(y.alpha),
            beta: Factor::of::<T>(y.beta),
        })
    }

    pub fn read<T>(
        &mut self,
        name: &str,
        buffer: &'a dyn Buffer<T>,
        needed: usize,
    ) -> Result<*const c_void> {
        self.admit(name, buffer.stream(), buffer.len(), needed)?;
        let (address, guard) = buffer.device_ptr(self.cudnn.stream());
        self.keep(guard)?;
        Ok(ptr::without_provenance(address as usize))
    }

    pub fn write<T>(
        &mut self,
        name: &str,
        buffer: &'a mut dyn BufferMut<T>,
        needed: usize,
    ) -> Result<*mut c_void> {
        self.admit(name, buffer.stream(), buffer.len(), needed)?;
        let (address, guard) = buffer.device_ptr_mut(self.cudnn.stream());
        self.keep(guard)?;
        Ok(ptr::without_provenance_mut(address as usize))
    }

    /// Scratch memory of at least this size. It replaces what an earlier call gave.
    pub fn workspace(&mut self, bytes: usize) -> Result<*mut c_void> {
        if bytes == 0 {
            return Ok(ptr::null_mut());
        }
        let (stream, mut slot) = (self.cudnn.stream(), self.cudnn.workspace.borrow_mut());
        let memory = match slot.take().filter(|memory| memory.len() >= bytes) {
            Some(memory) => memory,
            // SAFETY: nothing but cuDNN sees it, and that expects no contents.
            None => unsafe { stream.alloc(bytes) }?,
        };
        // It is allocated, used and freed on this one stream, so the guard has nothing to order.
        let (address, _) = slot.insert(memory).device_ptr_mut(stream);
        Ok(ptr::without_provenance_mut(address as usize))
    }

    fn keep(&mut self, guard: SyncOnDrop<'a>) -> Result<()> {
        self.guards.push(guard);
        // Waiting for a stream that is being captured draws ours into the capture.
        self.cudnn.bind_uncaptured()
    }

    fn admit(
        &mut self,
        name: &str,
        home: &Arc<CudaStream>,
        len: usize,
        needed: usize,
    ) -> Result<()> {
        require!(
            len >= needed,
            "the buffer of `{name}` has {len} elements, and needs {needed}"
        );
        let stream = self.cudnn.stream();
        require!(
            home.context() == stream.context(),
            "the buffer of `{name}` is in another context (on GPU {}) than this `Cudnn` (on GPU {}); \
             copy it over first",
            home.context().ordinal(),
            stream.context().ordinal()
        );
        // cudarc's own events are not enough: it keeps only the last reader's, and none once the
        // second stream is dropped or where the streams come from two `CudaContext` values.
        if home != stream && !self.homes.contains(home) {
            handle::refuse_per_thread(home, &format!("the stream of `{name}`"))?;
            stream.join(home)?;
            self.homes.push(home.clone());
        }
        Ok(())
    }
}

impl Drop for Launch<'_> {
    fn drop(&mut self) {
        (self.homes.iter()).for_each(|home| hold_back(home, self.cudnn.stream()));
    }
}

/// Keeps `home` from freeing a buffer before the work now on `stream` has finished.
pub(crate) fn hold_back(home: &CudaStream, stream: &CudaStream) {
    if let Err(error) = home.join(stream) {
        // Waiting here does as well.
        handle::wait_regardless(stream);
        stream.context().record_err::<()>(Err(error));
    }
}
