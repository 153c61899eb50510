//! Other shapes, layouts and element types for the same values.

use super::{
    Tensor,
    graph::{Made, require_axis, require_supported},
    program::Operation,
};
use crate::{
    Element, Layout,
    checked::{DataType, PointwiseMode},
    error::require,
};

impl Tensor<'_> {
    /// With two dimensions exchanged. No data moves.
    #[track_caller]
    pub fn transpose(self, first: usize, second: usize) -> Self {
        self.graph.view("transpose", self, |x| {
            require_axis(x, first.max(second))?;
            x.layout.transposed(first, second)
        })
    }

    /// The same elements, counted with the last dimension varying fastest, in another shape.
    ///
    /// It is a copy unless they lie in memory in that order.
    #[track_caller]
    pub fn reshape(self, shape: &[usize]) -> Self {
        let layouts = self.graph.attempt("reshape", &[self], |values| {
            let (before, after) = (Layout::nchw(values[0].shape())?, Layout::nchw(shape)?);
            require!(
                before.buffer_len() == after.buffer_len(),
                "{} has {} elements, and the shape {shape:?} has {}",
                values[0],
                before.buffer_len(),
                after.buffer_len()
            );
            Ok((before, after))
        });
        let Some((before, after)) = layouts else {
            return self.graph.tensor(None);
        };
        (self.graph).view("reshape", self.with_layout(before), |_| Ok(after))
    }

    /// In `layout`, which must have the same shape. It is a copy unless it lies that way already.
    #[track_caller]
    pub fn with_layout(self, layout: Layout) -> Self {
        let is_there = |own: Layout| own.shape() == layout.shape() && own.lies_like(&layout);
        match self.layout().is_ok_and(is_there) {
            true => self.graph.view("layout", self, |_| Ok(layout)),
            false => self.copy_to(layout),
        }
    }

    /// With elements of type `T`.
    #[track_caller]
    pub fn cast<T: Element>(self) -> Self {
        (self.graph).attempt("cast", &[], |_| require_supported::<T>());
        self.stored_as(T::DATA_TYPE)
    }

    #[track_caller]
    pub(super) fn stored_as(self, data: DataType) -> Self {
        if (self.graph).attempt("cast", &[self], |x| Ok(x[0].data)) == Some(data) {
            return self;
        }
        self.pointwise("cast", PointwiseMode::IDENTITY, &[self], Some(data))
    }

    #[track_caller]
    pub(super) fn copy_to(self, layout: Layout) -> Self {
        let [copy] = self.graph.apply("copy", &[self], |values| {
            let x = &values[0];
            require!(
                x.shape() == layout.shape(),
                "{x} cannot take a layout of the shape {:?}; `reshape` it first",
                layout.shape()
            );
            Made::one(Operation::Copy, x.data, layout)
        });
        copy
    }
}
