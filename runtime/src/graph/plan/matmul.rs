//! How a matrix product is put to cuDNN.
//!
//! cuDNN accepts one matrix for a whole batch, and some of its engines then read on past the end
//! (seen in 9.14). So a single right operand joins the left one's rows, and any other is repeated.

use super::{
    frame::Frame,
    planner::Planner,
    recipe::{Place, Recipe, SlotId},
};
use crate::{
    Layout, Pass, Result,
    checked::ConvolutionMode,
    graph::build::program::{Node, Operation, ValueId},
    safe::window::Window,
};

/// `batch` products of `[m, k]` and `[k, n]`.
pub(super) struct Product {
    /// Each operand, and the shape that it must have.
    operands: [(ValueId, Vec<usize>); 2],
    result: ValueId,
    batch: usize,
    m: usize,
    k: usize,
    n: usize,
    pub frame: Frame,
}

impl Product {
    pub fn of(planner: &Planner, node: &Node) -> Self {
        let (left, right, result) = (node.inputs[0], node.inputs[1], node.outputs[0]);
        let [a, b, y] = [left, right, result].map(|id| planner.program.values[id].shape());
        let (front, rows, n) = (&y[..y.len() - 2], y[y.len() - 2], y[y.len() - 1]);
        let k = a[a.len() - 1];
        let is_single = b[..b.len() - 2].iter().all(|size| *size == 1);
        let right_front = front.iter().map(|size| if is_single { 1 } else { *size });
        let count: usize = front.iter().product();
        let batch = if is_single { 1 } else { count };
        Self {
            operands: [
                (left, [front, &[rows, k]].concat()),
                (right, right_front.chain([k, n]).collect()),
            ],
            result,
            batch,
            m: count / batch * rows,
            k,
            n,
            frame: Frame::matrices(y, is_single),
        }
    }

    /// A single column looks to cuDNN like another layout, in which it broadcasts differently.
    pub fn takes_an_epilogue(&self) -> bool {
        self.n > 1
    }

    /// The operands, each by rows or by columns.
    pub fn operands(&self, planner: &mut Planner, recipe: &mut Recipe) -> Result<Vec<SlotId>> {
        let mut slots = Vec::new();
        let sizes = [[self.m, self.k], [self.k, self.n]];
        for ((id, shape), [rows, columns]) in self.operands.iter().zip(sizes) {
            let rank = shape.len();
            let own = planner.stored(*id).layout.raised(rank)?;
            let is_by_columns = own.shape() == shape
                && shape[rank - 2] == rows
                && !own.is_packed(false)
                && own.transposed(rank - 2, rank - 1)?.is_packed(false);
            let (wanted, order) = match is_by_columns {
                true => (own, [0, 2, 1]),
                false => (Layout::nchw(shape)?, [0, 1, 2]),
            };
            let x = planner.arranged(*id, wanted)?;
            let layout = Layout::in_order(&[self.batch, rows, columns], &order)?;
            slots.push(recipe.slot(x.data, layout, Place::Stored(x.storage)));
        }
        Ok(slots)
    }

    /// The same as a convolution with a window of 1 and a group for each product.
    ///
    /// All of cuDNN's engines for matrices round `f32` to TF32, also the one with no note of it.
    pub fn without_tf32(&self, planner: &mut Planner) -> Result<Recipe> {
        let (mut recipe, Self { batch, m, k, n, .. }) = (Recipe::default(), self);
        let mut slot = |id, shape: &[usize], seen: [usize; 4]| -> Result<SlotId> {
            let x = planner.arranged(id, Layout::nchw(shape)?)?;
            Ok(recipe.slot(x.data, Layout::nchw(&seen)?, Place::Stored(x.storage)))
        };
        let [(left, of_left), (right, of_right)] = &self.operands;
        let image = slot(*right, of_right, [1, batch * k, *n, 1])?;
        let filter = slot(*left, of_left, [batch * m, *k, 1, 1])?;
        let of_result = [&of_left[..of_left.len() - 1], &[*n]].concat();
        let result = slot(self.result, &of_result, [1, batch * m, *n, 1])?;
        let convolution = Operation::Convolution {
            pass: Pass::Forward,
            window: Window::default().filled(2),
            mode: ConvolutionMode::CROSS_CORRELATION,
            tensor_cores: false,
        };
        recipe.push(convolution, &[image, filter], &[result]);
        Ok(recipe)
    }
}

/// cuBLAS takes a single column only if it is said to be stored by columns.
pub(super) fn suit_cublas(recipe: &mut Recipe) -> Result<()> {
    for slot in &mut recipe.slots {
        if let [batch, rows, 1] = *slot.layout.shape() {
            slot.layout = Layout::strided(&[batch, rows, 1], &[rows, 1, rows])?;
        }
    }
    Ok(())
}
