//! What cuDNN's graphs cannot do for every shape and layout, through its classic calls.

use std::{ffi::c_void, ptr};

use super::planner::Stored;
use crate::{
    Cudnn, Pooling, Result,
    checked::{
        self, DataType, IndicesType, NanPropagation, PoolingDescriptor, ReduceTensorDescriptor,
        ReduceTensorIndices, ReduceTensorOp, TensorDescriptor,
    },
    safe::element,
};

#[derive(Debug)]
pub(crate) struct Classic {
    from: TensorDescriptor,
    to: TensorDescriptor,
    call: Call,
    pub workspace: usize,
}

#[derive(Debug)]
enum Call {
    /// To so many bytes after the target's address.
    Copy(usize),
    Pooling(PoolingDescriptor),
    Reduction(ReduceTensorDescriptor),
}

impl Classic {
    /// The tensors have one shape, and `to` starts `skipped` elements into its storage.
    pub(super) fn copy(from: &Stored, to: &Stored, skipped: usize) -> Result<Self> {
        Ok(Self {
            from: from.layout.describe(from.data)?,
            to: to.layout.describe(to.data)?,
            call: Call::Copy(skipped * element::size(to.data)),
            workspace: 0,
        })
    }

    /// `to` has the shape that `settings` give.
    pub(super) fn pooling(settings: &Pooling, from: &Stored, to: &Stored) -> Result<Self> {
        Ok(Self {
            call: Call::Pooling(settings.describe(&from.layout)?),
            ..Self::copy(from, to, 0)?
        })
    }

    /// Both are `f32`, and each dimension of `to` is 1 or that of `from`.
    pub(super) fn reduction(
        cudnn: &Cudnn,
        operator: ReduceTensorOp,
        from: &Stored,
        to: &Stored,
    ) -> Result<Self> {
        let mut settings = checked::create_reduce_tensor_descriptor()?;
        checked::set_reduce_tensor_descriptor(
            &mut settings,
            operator,
            DataType::FLOAT,
            NanPropagation::PROPAGATE_NAN,
            ReduceTensorIndices::NO_INDICES,
            IndicesType::INDICES_32_BIT_INDICES,
        )?;
        let Self { from, to, .. } = Self::copy(from, to, 0)?;
        // SAFETY: the context is current, and the descriptors are set and agree.
        let workspace = unsafe {
            checked::get_reduction_workspace_size(cudnn.handle()?, &settings, &from, &to)
        }?;
        Ok(Self {
            from,
            to,
            call: Call::Reduction(settings),
            workspace,
        })
    }

    /// # Safety
    /// The context of `cudnn` must be current. The memory must fit, and stay until the work has finished.
    pub unsafe fn launch(&self, cudnn: &Cudnn, [x, y, workspace]: [*mut c_void; 3]) -> Result<()> {
        let [one, zero] = [&1f32, &0f32].map(|factor| ptr::from_ref(factor).cast());
        let (handle, from, to) = (&cudnn.handle, &self.from, &self.to);
        // SAFETY: as the caller promises, and each element type here has `f32` factors.
        unsafe {
            match &self.call {
                Call::Copy(bytes) => checked::transform_tensor(
                    handle,
                    one,
                    from,
                    x,
                    zero,
                    to,
                    y.wrapping_byte_add(*bytes),
                ),
                Call::Pooling(settings) => {
                    checked::pooling_forward(handle, settings, one, from, x, zero, to, y)
                }
                Call::Reduction(settings) => checked::reduce_tensor(
                    handle,
                    settings,
                    ptr::null_mut(),
                    0,
                    workspace,
                    self.workspace,
                    one,
                    from,
                    x,
                    zero,
                    to,
                    y,
                ),
            }
        }
    }
}
