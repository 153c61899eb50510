//! Tells cuDNN a recipe.

use super::recipe::{Instruction, Place, Recipe, Slot, uid};
use crate::{
    Error, Pass, Pooling, Result,
    backend::{self, Tensor},
    checked::{
        BackendNormFwdPhase, BackendNormMode, ConvolutionMode, DataType, NanPropagation,
        PaddingMode, PointwiseMode as Mode, PoolingMode, ResampleMode,
    },
    graph::build::program::{Operation, Pointwise, Setting},
    safe::window::Window,
};

/// What cuDNN is promised of every address, in bytes.
pub(crate) const ALIGNMENT: usize = 16;

/// Finalizes a builder of this file.
macro_rules! finalize {
    ($builder:expr) => {{
        let builder = $builder;
        // SAFETY: the graph's builder has checked that shapes and settings agree, and no other
        // thread knows these descriptors.
        unsafe { builder.finalize() }?
    }};
}

pub(super) fn operations(recipe: &Recipe) -> Result<Vec<backend::Operation>> {
    let tensors = recipe.slots.iter().enumerate();
    let tensors: Vec<_> =
        (tensors.map(|(at, slot)| tensor(uid(at), slot))).collect::<Result<_>>()?;
    let describe = |instruction: &Instruction| {
        let [inputs, outputs] = [&instruction.inputs, &instruction.outputs]
            .map(|slots| slots.iter().map(|at| &tensors[*at]).collect::<Vec<_>>());
        let gives = recipe.slots[instruction.outputs[0]].data;
        match &instruction.operation {
            Operation::Pointwise(function) if gives == DataType::BOOLEAN => {
                pointwise(function, DataType::BOOLEAN, &inputs, outputs[0])
            }
            other => operation(other, &inputs, &outputs),
        }
    };
    recipe.instructions.iter().map(describe).collect()
}

/// The values fit, since a layout's fit an `i32`.
fn wide(values: &[usize]) -> Vec<i64> {
    values.iter().map(|value| *value as i64).collect()
}

fn tensor(uid: i64, slot: &Slot) -> Result<Tensor> {
    Ok(finalize!(
        Tensor::builder()?
            .unique_id(uid)?
            .data_type(slot.data)?
            .dimensions(&wide(slot.layout.shape()))?
            .strides(&wide(slot.layout.strides()))?
            .byte_alignment(ALIGNMENT as i64)?
            .is_virtual(slot.place == Place::Passing)?
            .is_by_value(matches!(slot.place, Place::Constant(_)))?
    ))
}

fn operation(
    operation: &Operation,
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<backend::Operation> {
    let (x, y) = (inputs[0], outputs[0]);
    Ok(match operation {
        Operation::Convolution {
            pass, window, mode, ..
        } => convolution(*pass, window, *mode, [x, inputs[1], y])?,
        Operation::Pointwise(function) => pointwise(function, DataType::FLOAT, inputs, y)?,
        Operation::Pooling(settings) => pooling(settings, x, y)?,
        Operation::Norm(mode) => norm(*mode, inputs, outputs)?,
        Operation::Matmul => {
            let settings = finalize!(backend::Matmul::builder()?.comp_type(DataType::FLOAT)?);
            let builder = backend::OperationMatmul::builder()?.desc(&settings)?;
            finalize!(builder.adesc(x)?.bdesc(inputs[1])?.cdesc(y)?).into()
        }
        Operation::Reduction(operator) => {
            let settings = backend::Reduction::builder()?.comp_type(DataType::FLOAT)?;
            let settings = finalize!(settings.operator(*operator)?);
            let builder = backend::OperationReduction::builder()?.desc(&settings)?;
            finalize!(builder.xdesc(&[x])?.ydesc(&[y])?).into()
        }
        Operation::Attention { .. } | Operation::Copy => {
            let message = format!("{operation:?} is no single operation of cuDNN's graphs");
            return Err(Error::InvalidArgument(message));
        }
    })
}

fn convolution(
    pass: Pass,
    window: &Window,
    mode: ConvolutionMode,
    [first, second, result]: [&Tensor; 3],
) -> Result<backend::Operation> {
    let settings = finalize!(
        backend::Convolution::builder()?
            .comp_type(DataType::FLOAT)?
            .conv_mode(mode)?
            .spatial_dims(window.stride.len() as i64)?
            .pre_paddings(&wide(&window.padding))?
            .post_paddings(&wide(&window.padding))?
            .filter_strides(&wide(&window.stride))?
            .dilations(&wide(&window.dilation))?
    );
    macro_rules! pass {
        ($kind:ident: $first:ident, $second:ident, $result:ident) => {{
            let builder = backend::$kind::builder()?.conv_desc(&settings)?;
            let builder = builder.alpha(1.0)?.beta(0.0)?;
            finalize!(builder.$first(first)?.$second(second)?.$result(result)?).into()
        }};
    }
    Ok(match pass {
        Pass::Forward => pass!(OperationConvolutionForward: x, w, y),
        Pass::BackwardData => pass!(OperationConvolutionBackwardData: dy, w, dx),
        Pass::BackwardFilter => pass!(OperationConvolutionBackwardFilter: x, dy, dw),
    })
}

fn pointwise(
    function @ Pointwise { mode, setting }: &Pointwise,
    precision: DataType,
    inputs: &[&Tensor],
    y: &Tensor,
) -> Result<backend::Operation> {
    let settings = backend::Pointwise::builder()?.mode(*mode)?;
    let mut settings = settings.math_prec(precision)?;
    if [Mode::RELU_FWD, Mode::RELU_BWD].contains(mode) {
        settings = settings.nan_propagation(NanPropagation::PROPAGATE_NAN)?;
    }
    let settings = finalize!(match *setting {
        Setting::None => settings,
        Setting::Relu {
            lower,
            upper,
            slope,
        } => (settings.relu_lower_clip(lower)?.relu_upper_clip(upper)?)
            .relu_lower_clip_slope(slope)?,
        Setting::EluAlpha(alpha) => settings.elu_alpha(alpha)?,
        Setting::SoftplusBeta(beta) => settings.softplus_beta(beta)?,
        Setting::SwishBeta(beta) => settings.swish_beta(beta)?,
        Setting::Axis(axis) => settings.axis(axis as i64)?,
    });
    let builder = backend::OperationPointwise::builder()?.pw_descriptor(&settings)?;
    let builder = builder.xdesc(inputs[0])?;

    Ok(finalize!(match inputs[1..] {
        [dy] if function.is_gradient() => builder.dydesc(dy)?.dxdesc(y)?,
        [b] => builder.bdesc(b)?.ydesc(y)?,
        [b, mask] => builder.bdesc(b)?.tdesc(mask)?.ydesc(y)?,
        _ => builder.ydesc(y)?,
    })
    .into())
}

fn pooling(
    Pooling { mode, size, window }: &Pooling,
    x: &Tensor,
    y: &Tensor,
) -> Result<backend::Operation> {
    let mode = match *mode {
        PoolingMode::AVERAGE_COUNT_INCLUDE_PADDING => ResampleMode::AVGPOOL_INCLUDE_PADDING,
        PoolingMode::AVERAGE_COUNT_EXCLUDE_PADDING => ResampleMode::AVGPOOL_EXCLUDE_PADDING,
        _ => ResampleMode::MAXPOOL,
    };
    let settings = finalize!(
        backend::Resample::builder()?
            .mode(mode)?
            .comp_type(DataType::FLOAT)?
            .nan_propagation(NanPropagation::PROPAGATE_NAN)?
            .padding_mode(match mode {
                ResampleMode::MAXPOOL => PaddingMode::NEG_INF_PAD,
                _ => PaddingMode::ZERO_PAD,
            })?
            .spatial_dims(size.len() as i64)?
            .window_dims(&wide(size))?
            .pre_paddings(&wide(&window.padding))?
            .post_paddings(&wide(&window.padding))?
            .strides(&wide(&window.stride))?
    );
    let builder = backend::OperationResampleFwd::builder()?.desc(&settings)?;
    let builder = builder.alpha_double(1.0)?.beta_double(0.0)?;
    Ok(finalize!(builder.xdesc(x)?.ydesc(y)?).into())
}

fn norm(
    mode: BackendNormMode,
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<backend::Operation> {
    let mut builder = backend::OperationNormForward::builder()?
        .mode(mode)?
        .xdesc(inputs[0])?
        .epsilon_desc(inputs[1])?
        .scale_desc(inputs[2])?
        .ydesc(outputs[0])?;
    if let Some(bias) = inputs.get(3) {
        builder = builder.bias_desc(bias)?;
    }
    Ok(finalize!(match outputs[1..] {
        [mean, inverse] => (builder.phase(BackendNormFwdPhase::TRAINING)?)
            .mean_desc(mean)?
            .inv_variance_desc(inverse)?,
        _ => builder.phase(BackendNormFwdPhase::INFERENCE)?,
    })
    .into())
}
