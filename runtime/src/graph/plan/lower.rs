//! Writes the recipe for a chain of operations, after the copies that its operands need.

use super::{
    frame::Frame,
    planner::{Planner, Stored},
    recipe::{Place, Recipe, SlotId},
};
use crate::{
    Layout, Pooling, Result,
    checked::{BackendNormMode, DataType},
    graph::build::program::{Node, Operation, Origin, Pointwise, Setting, ValueId},
    safe::window::Window,
};

/// Leaves with `Ok(None)`: the chain has no form that cuDNN takes.
macro_rules! or_give_up {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}

impl Planner<'_, '_> {
    pub(super) fn recipe(&mut self, chain: &[&Node]) -> Result<Option<Recipe>> {
        let (head, mut recipe) = (chain[0], Recipe::default());
        let [x, y] = [head.inputs[0], head.outputs[0]].map(|id| self.stored(id).layout);
        let mut stretches = false;
        let frame = match &head.operation {
            Operation::Attention { causal } => return self.attention(head, *causal).map(Some),
            Operation::Matmul => Frame::matrices(y.shape()),
            Operation::Reduction(_) => or_give_up!(Frame::for_reduction(&x, y.shape())),
            Operation::Norm(mode) if *mode != BackendNormMode::BATCH_NORM => {
                Frame::rows(y.shape(), self.stored(head.inputs[2]).layout.shape().len())
            }
            Operation::Pointwise(_) => {
                let frame = self.flat_frame(chain, false)?;
                stretches = frame.is_none() && chain.len() == 1;
                or_give_up!(if stretches {
                    self.flat_frame(chain, true)?
                } else {
                    frame
                })
            }
            _ => Frame::image(y.shape(), &y),
        };

        if chain.len() > 1 && !frame.fits_a_grid() {
            return Ok(None);
        }

        let mut passed: Option<(ValueId, SlotId)> = None;
        for (at, node) in chain.iter().enumerate() {
            let mut inputs = Vec::new();
            for id in &node.inputs {
                inputs.push(match (passed, self.program.values[*id].origin) {
                    (Some((value, slot)), _) if value == *id => slot,
                    (_, Origin::Constant(number)) => {
                        recipe.constant(number, frame.folded_rank())?
                    }
                    _ if matches!(node.operation, Operation::Matmul) => {
                        or_give_up!(self.matrices(&mut recipe, *id, &y)?)
                    }
                    _ => {
                        let own = self.stored(*id).layout.raised(frame.rank())?;
                        let shape =
                            &frame.safe_shape(if stretches { y.shape() } else { own.shape() });
                        let folded = or_give_up!(frame.fold(shape));
                        let x = self.arranged(*id, frame.arrangement(shape)?)?;
                        recipe.slot(x.data, folded, Place::Stored(x.storage))
                    }
                });
            }
            let mut outputs = Vec::new();
            for Stored {
                storage,
                data,
                layout,
            } in node.outputs.iter().map(|id| self.stored(*id))
            {
                let folded = or_give_up!(frame.fold(layout.shape()));
                or_give_up!((layout.lies_like(&frame.arrangement(layout.shape())?)).then_some(()));
                outputs.push(match at + 1 == chain.len() {
                    true => recipe.slot(data, folded, Place::Stored(storage)),
                    false => recipe.slot(DataType::FLOAT, folded, Place::Passing),
                });
            }
            match or_give_up!(framed(&node.operation, &frame)) {
                Operation::Pointwise(function) => {
                    recipe.pointwise(function, &inputs, outputs[0])?
                }
                other => recipe.push(other, &inputs, &outputs),
            }
            passed = Some((node.outputs[0], outputs[0]));
        }
        if let (Operation::Matmul, [_]) = (&head.operation, chain) {
            for slot in &mut recipe.slots {
                // cuBLAS takes a single column only if it is said to be stored by columns.
                if let [batch, rows, 1] = *slot.layout.shape() {
                    slot.layout = Layout::strided(&[batch, rows, 1], &[rows, 1, rows])?;
                }
            }
        }
        Ok(Some(recipe))
    }

    /// With `stretches`, each operand is first brought to the result's size.
    fn flat_frame(&self, chain: &[&Node], stretches: bool) -> Result<Option<Frame>> {
        let result = self.stored(chain[0].outputs[0]).layout;
        let (mut shapes, mut axes) = (Vec::new(), Vec::new());
        for node in chain {
            for id in node.inputs.iter().filter(|_| !stretches) {
                let layout = self.stored(*id).layout.raised(result.shape().len())?;
                shapes.push(layout.shape().to_vec());
            }
            if let Operation::Pointwise(Pointwise {
                setting: Setting::Axis(axis),
                ..
            }) = node.operation
            {
                axes.push(axis);
            }
        }
        // cuDNN takes the result's size from an operand.
        let mut first = shapes.iter().take(chain[0].inputs.len());
        let has_size = stretches || first.any(|shape| shape == result.shape());
        Ok(Frame::flat(&result, &shapes, &axes).filter(|_| has_size))
    }

    /// An operand of the product `y`, by rows or by columns, with all of its batch or none.
    fn matrices(&mut self, recipe: &mut Recipe, id: ValueId, y: &Layout) -> Result<Option<SlotId>> {
        let rank = y.shape().len();
        let own = self.stored(id).layout.raised(rank)?;
        let mut shape = own.shape().to_vec();
        if shape[..rank - 2].iter().any(|size| *size > 1) {
            shape[..rank - 2].copy_from_slice(&y.shape()[..rank - 2]);
        }
        let flip = |layout: Layout| {
            let rank = layout.shape().len();
            layout.transposed(rank - 2, rank - 1)
        };
        let (by_rows, flipped) = (Layout::nchw(&shape)?, flip(own)?);
        let is_by_columns =
            !own.lies_like(&by_rows) && shape == own.shape() && flipped.is_packed(false);
        let (wanted, folded) = match is_by_columns {
            true => {
                let folded = Frame::matrices(flipped.shape()).fold(flipped.shape());
                (own, flip(or_give_up!(folded))?)
            }
            false => (by_rows, or_give_up!(Frame::matrices(&shape).fold(&shape))),
        };
        let x = self.arranged(id, wanted)?;
        Ok(Some(recipe.slot(x.data, folded, Place::Stored(x.storage))))
    }

    fn attention(&mut self, node: &Node, causal: bool) -> Result<Recipe> {
        let mut recipe = Recipe::default();
        let mut slots = [0; 4];
        for (at, id) in node.inputs.iter().enumerate() {
            if let Origin::Constant(scale) = self.program.values[*id].origin {
                slots[at] = recipe.constant(scale, 4)?;
                continue;
            }
            let mut layout = self.stored(*id).layout;
            let (width, rest) = (layout.strides()[3], &layout.strides()[..3]);
            // The kernels load rows in pieces of 16 bytes.
            if width != 1 || !rest.iter().all(|stride| stride.is_multiple_of(8)) {
                layout = Layout::nchw(layout.shape())?;
            }
            let x = self.arranged(*id, layout)?;
            let is_keys = at == 1;
            let layout = if is_keys {
                layout.transposed(2, 3)?
            } else {
                layout
            };
            // Each operand has a tensor of its own, also where two are one value.
            slots[at] = recipe.distinct_slot(x.data, layout, Place::Stored(x.storage));
        }
        let y = self.stored(node.outputs[0]);
        let output = recipe.slot(y.data, y.layout, Place::Stored(y.storage));
        recipe.attention(slots, causal, output)?;
        Ok(recipe)
    }
}

/// `operation`, with its settings given for the dimensions that cuDNN sees.
fn framed(operation: &Operation, frame: &Frame) -> Option<Operation> {
    let spatial = frame.folded_rank() - 2;
    let fill = |window: &mut Window| {
        window.padding.resize(spatial, 0);
        window.stride.resize(spatial, 1);
        window.dilation.resize(spatial, 1);
    };
    let mut operation = operation.clone();
    match &mut operation {
        Operation::Convolution { window, .. } => fill(window),
        Operation::Pooling(Pooling { window, size, .. }) => {
            fill(window);
            size.resize(spatial, 1);
        }
        Operation::Pointwise(Pointwise {
            setting: Setting::Axis(axis),
            ..
        }) => *axis = frame.axis(*axis)?,
        _ => {}
    }
    Some(operation)
}
