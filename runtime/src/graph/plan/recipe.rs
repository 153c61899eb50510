//! One step in cuDNN's own terms: tensors of the shapes that it takes, and its operations.

use std::fmt;

use crate::{
    Layout, Pass, Pooling,
    checked::{DataType, PointwiseMode as Mode, ReduceTensorOp},
    graph::build::program::{Operation, Pointwise, Setting},
    safe::window::Window,
};

/// A position in [`Recipe::slots`]. cuDNN knows the tensor by [`uid`].
pub(super) type SlotId = usize;

pub(crate) fn uid(slot: SlotId) -> i64 {
    slot as i64 + 1
}

#[derive(Debug, Default)]
pub(crate) struct Recipe {
    pub slots: Vec<Slot>,
    /// None is an attention or a copy. Windows have a value for each spatial dimension.
    pub instructions: Vec<Instruction>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub data: DataType,
    pub layout: Layout,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// Within the kernel.
    Passing,
    Stored(usize),
    /// Read from host memory at each launch.
    Constant(f32),
}

#[derive(Debug)]
pub(crate) struct Instruction {
    pub operation: Operation,
    pub inputs: Vec<SlotId>,
    pub outputs: Vec<SlotId>,
}

impl Recipe {
    /// Each use of a tensor has its own, so that no engine meets one in two roles.
    pub(super) fn slot(&mut self, data: DataType, layout: Layout, place: Place) -> SlotId {
        self.slots.push(Slot {
            data,
            layout,
            place,
        });
        self.slots.len() - 1
    }

    /// A number that broadcasts to tensors of `rank`.
    pub(super) fn constant(&mut self, number: f32, rank: usize) -> crate::Result<SlotId> {
        let layout = Layout::nchw(&vec![1; rank])?;
        Ok(self.slot(DataType::FLOAT, layout, Place::Constant(number)))
    }

    pub(super) fn push(&mut self, operation: Operation, inputs: &[SlotId], outputs: &[SlotId]) {
        self.instructions.push(Instruction {
            operation,
            inputs: inputs.to_vec(),
            outputs: outputs.to_vec(),
        });
    }

    pub(super) fn pointwise(
        &mut self,
        function: Pointwise,
        inputs: &[SlotId],
        output: SlotId,
    ) -> crate::Result<()> {
        let mut inputs = inputs.to_vec();
        // cuDNN would round the mask toward 0.
        if let [_, _, mask] = &mut inputs[..] {
            let layout = self.slots[*mask].layout;
            let zero = self.constant(0.0, layout.shape().len())?;
            *mask = self.then(Mode::CMP_NEQ, &[*mask, zero], DataType::FLOAT, layout);
        }
        self.push(Operation::Pointwise(function), &inputs, &[output]);
        Ok(())
    }

    /// Attention as the separate operations that every release of cuDNN 9 knows to fuse.
    /// `keys` is transposed already.
    pub(super) fn attention(
        &mut self,
        [queries, keys, values, scale]: [SlotId; 4],
        causal: bool,
        output: SlotId,
    ) -> crate::Result<()> {
        use DataType as Data;
        let Slot { data, layout, .. } = self.slots[queries];
        let of = |last| Layout::nchw(&[&layout.shape()[..3], &[last]].concat());
        let (all, by_row) = (of(self.slots[keys].layout.shape()[3])?, of(1)?);

        let products = self.passing(Operation::Matmul, &[queries, keys], Data::FLOAT, all);
        let mut scores = self.then(Mode::MUL, &[products, scale], Data::FLOAT, all);
        if causal {
            let [row, column] = [2, 3].map(|axis| {
                let (mode, setting) = (Mode::GEN_INDEX, Setting::Axis(axis));
                self.then(Pointwise { mode, setting }, &[scores], Data::INT32, all)
            });
            let is_seen = self.then(Mode::CMP_GE, &[row, column], Data::BOOLEAN, all);
            // Releases before 9.10 make NaN of an infinity here.
            let hidden = self.constant(f32::MIN, 4)?;
            let operands = [scores, hidden, is_seen];
            scores = self.then(Mode::BINARY_SELECT, &operands, Data::FLOAT, all);
        }
        let [max, sum] = [ReduceTensorOp::MAX, ReduceTensorOp::ADD].map(Operation::Reduction);
        let highest = self.passing(max, &[scores], Data::FLOAT, by_row);
        let lowered = self.then(Mode::SUB, &[scores, highest], Data::FLOAT, all);
        let powers = self.then(Mode::EXP, &[lowered], Data::FLOAT, all);
        let total = self.passing(sum, &[powers], Data::FLOAT, by_row);
        // Nothing reads these two, but cuDNN knows a softmax by them.
        let logarithm = self.then(Mode::LOG, &[total], Data::FLOAT, by_row);
        self.then(Mode::ADD, &[highest, logarithm], Data::FLOAT, by_row);
        let weights = self.then(Mode::DIV, &[powers, total], data, all);
        self.push(Operation::Matmul, &[weights, values], &[output]);
        Ok(())
    }

    fn then(
        &mut self,
        function: impl Into<Pointwise>,
        inputs: &[SlotId],
        data: DataType,
        layout: Layout,
    ) -> SlotId {
        self.passing(Operation::Pointwise(function.into()), inputs, data, layout)
    }

    fn passing(
        &mut self,
        operation: Operation,
        inputs: &[SlotId],
        data: DataType,
        layout: Layout,
    ) -> SlotId {
        let output = self.slot(data, layout, Place::Passing);
        self.push(operation, inputs, &[output]);
        output
    }

    /// Whether it is a forward convolution or one matrix product, and then only pointwise work.
    pub(super) fn is_product(&self) -> bool {
        let mut operations = self.instructions.iter().map(|each| &each.operation);
        matches!(
            operations.next(),
            Some(
                Operation::Matmul
                    | Operation::Convolution {
                        pass: Pass::Forward,
                        ..
                    }
            )
        ) && operations.all(|each| matches!(each, Operation::Pointwise(_)))
    }

    pub(super) fn may_use_tensor_cores(&self, without_tf32: bool) -> bool {
        self.instructions.iter().all(|instruction| {
            let is_f32 = self.slots[instruction.inputs[0]].data == DataType::FLOAT;
            match instruction.operation {
                Operation::Convolution { tensor_cores, .. } => {
                    tensor_cores && !(is_f32 && without_tf32)
                }
                _ => true,
            }
        })
    }
}

/// All that cuDNN is told. Plan caches are keyed by this text, so a change to it empties them.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, slot) in self.slots.iter().enumerate() {
            let place = match slot.place {
                Place::Passing => "virtual",
                Place::Stored(_) => "device",
                Place::Constant(_) => "host",
            };
            let (shape, strides) = (slot.layout.shape(), slot.layout.strides());
            writeln!(f, "tensor {at} {place} {} {shape:?} {strides:?}", slot.data)?;
        }
        for instruction in &self.instructions {
            describe(&instruction.operation, f)?;
            writeln!(f, " {:?} -> {:?}", instruction.inputs, instruction.outputs)?;
        }
        Ok(())
    }
}

fn describe(operation: &Operation, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let window =
        |each: &Window| format!("{:?} {:?} {:?}", each.padding, each.stride, each.dilation);
    match operation {
        Operation::Convolution {
            pass,
            window: sliding,
            mode,
            ..
        } => write!(f, "convolution {pass:?} {mode} {}", window(sliding)),
        Operation::Matmul => write!(f, "matmul"),
        Operation::Pointwise(Pointwise { mode, setting }) => match setting {
            Setting::None => write!(f, "{mode}"),
            Setting::Relu {
                lower,
                upper,
                slope,
            } => write!(f, "{mode} {lower:e} {upper:e} {slope:e}"),
            Setting::EluAlpha(x) | Setting::SoftplusBeta(x) | Setting::SwishBeta(x) => {
                write!(f, "{mode} {x:e}")
            }
            Setting::Axis(axis) => write!(f, "{mode} {axis}"),
        },
        Operation::Reduction(operator) => write!(f, "{operator}"),
        Operation::Pooling(Pooling {
            mode,
            size,
            window: sliding,
        }) => write!(f, "{mode} {size:?} {}", window(sliding)),
        Operation::Norm(mode) => write!(f, "{mode}"),
        Operation::Attention { causal } => write!(f, "attention {causal}"),
        Operation::Copy => write!(f, "copy"),
    }
}
