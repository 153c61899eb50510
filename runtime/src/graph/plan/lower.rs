//! Writes the recipe for a chain of operations, after the copies that its operands need.

use super::{
    frame::Frame,
    matmul::{self, Product},
    planner::Planner,
    recipe::{Place, Recipe, SlotId},
};
use crate::{
    Layout, Pooling, Result,
    checked::{BackendNormMode, DataType},
    graph::build::program::{Node, Operation, Origin, Pointwise, Setting, ValueId},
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
        let head = chain[0];
        let [x, y] = [head.inputs[0], head.outputs[0]].map(|id| self.stored(id).layout);
        let frame = match &head.operation {
            Operation::Attention { causal } => return self.attention(head, *causal).map(Some),
            Operation::Matmul => return self.product(chain),
            Operation::Reduction(_) => or_give_up!(Frame::for_reduction(&x, y.shape())),
            Operation::Norm(mode) if *mode != BackendNormMode::BATCH_NORM => {
                Frame::rows(y.shape(), self.stored(head.inputs[2]).layout.shape().len())
            }
            Operation::Pointwise(_) => match self.flat_frame(chain, false)? {
                Some(frame) => frame,
                None if chain.len() == 1 => or_give_up!(self.flat_frame(chain, true)?),
                None => return Ok(None),
            },
            _ => Frame::image(&y),
        };
        self.chain(Recipe::default(), None, chain, &frame)
    }

    fn product(&mut self, chain: &[&Node]) -> Result<Option<Recipe>> {
        let (product, mut recipe) = (Product::of(self, chain[0]), Recipe::default());
        let is_f32 = self.stored(chain[0].inputs[0]).data == DataType::FLOAT;
        let is_exact = is_f32 && self.supplier.rules().without_tf32;
        let can_fuse = !is_exact && product.takes_an_epilogue() && product.frame.fits_a_grid();
        if chain.len() > 1 && !can_fuse {
            return Ok(None);
        }
        if is_exact {
            return product.without_tf32(self).map(Some);
        }
        let operands = product.operands(self, &mut recipe)?;
        let mut recipe = or_give_up!(self.chain(recipe, Some(operands), chain, &product.frame)?);
        if chain.len() == 1 {
            matmul::suit_cublas(&mut recipe)?;
        }
        Ok(Some(recipe))
    }

    /// `first` has the operands of the first operation, if the frame is not for them.
    fn chain(
        &mut self,
        mut recipe: Recipe,
        mut first: Option<Vec<SlotId>>,
        chain: &[&Node],
        frame: &Frame,
    ) -> Result<Option<Recipe>> {
        let mut passed = None;
        for (at, node) in chain.iter().enumerate() {
            let inputs = match first.take() {
                Some(inputs) => inputs,
                None => or_give_up!(self.operands(&mut recipe, node, passed, frame)?),
            };
            let mut outputs = Vec::new();
            for y in node.outputs.iter().map(|id| self.stored(*id)) {
                if !y.layout.lies_like(&frame.arrangement(y.layout.shape())?) {
                    return Ok(None);
                }
                let folded = or_give_up!(frame.fold(y.layout.shape()));
                outputs.push(match at + 1 == chain.len() {
                    true => recipe.slot(y.data, folded, Place::Stored(y.storage)),
                    false => recipe.slot(DataType::FLOAT, folded, Place::Passing),
                });
            }
            match or_give_up!(framed(&node.operation, frame)) {
                Operation::Pointwise(function) => {
                    recipe.pointwise(function, &inputs, outputs[0])?
                }
                other => recipe.push(other, &inputs, &outputs),
            }
            passed = Some((node.outputs[0], outputs[0]));
        }
        Ok(Some(recipe))
    }

    /// `passed` is the result of the operation before.
    fn operands(
        &mut self,
        recipe: &mut Recipe,
        node: &Node,
        passed: Option<(ValueId, SlotId)>,
        frame: &Frame,
    ) -> Result<Option<Vec<SlotId>>> {
        let mut slots = Vec::new();
        for id in &node.inputs {
            slots.push(match (passed, self.program.values[*id].origin) {
                (Some((value, slot)), _) if value == *id => slot,
                (_, Origin::Constant(number)) => recipe.constant(number, frame.folded_rank())?,
                _ => {
                    let own = self.stored(*id).layout.raised(frame.rank())?;
                    let shape = match &node.operation {
                        Operation::Pointwise(function) => {
                            or_give_up!(frame.operand_shape(own.shape(), function.may_broadcast()))
                        }
                        _ => own.shape().to_vec(),
                    };
                    let folded = or_give_up!(frame.fold(&shape));
                    let x = self.arranged(*id, frame.arrangement(&shape)?)?;
                    recipe.slot(x.data, folded, Place::Stored(x.storage))
                }
            });
        }
        Ok(Some(slots))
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
        let frame = Frame::flat(&result, &shapes, &axes).filter(|_| has_size);
        Ok(frame.map(|frame| frame.stretching(stretches)))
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
            slots[at] = recipe.slot(x.data, layout, Place::Stored(x.storage));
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
    let mut operation = operation.clone();
    match &mut operation {
        Operation::Convolution { window, .. } => *window = window.clone().filled(spatial),
        Operation::Pooling(Pooling { window, size, .. }) => {
            *window = window.clone().filled(spatial);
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
