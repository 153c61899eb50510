//! Batch, layer and RMS normalisation.

use super::{
    Tensor,
    graph::{Made, require_same_type},
    program::{Operation, Value},
};
use crate::{
    Layout, Reduction, Result,
    checked::{BackendNormMode, DataType},
    error::require,
};

/// The results of [`Tensor::batch_norm`]. The statistics are `f32`, of the shape `[1, channels, 1, ..]`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BatchNorm<'g> {
    /// The normalised tensor.
    pub y: Tensor<'g>,
    /// The mean of each channel.
    pub mean: Tensor<'g>,
    /// `1 / sqrt(variance + epsilon)`, where the variance is the biased one.
    pub inverse_deviation: Tensor<'g>,
}

impl<'g> Tensor<'g> {
    /// Normalises each channel by this batch's own mean and variance, as in training.
    ///
    /// `scale` and `bias` have one value for each channel: `[channels]` or `[1, channels, 1, ..]`.
    #[track_caller]
    pub fn batch_norm(self, scale: Self, bias: Self, epsilon: f32) -> BatchNorm<'g> {
        let what = "batch norm";
        let [scale, bias] = self.per_channel(what, [scale, bias]);
        let found = self.graph.attempt(what, &[self], |x| Ok(x[0].clone()));
        let [y, mean, inverse_deviation] = match found {
            // cuDNN's kernels take channels in eights.
            Some(x) if !x.shape()[1].is_multiple_of(8) => {
                let axes: Vec<_> = (0..x.shape().len()).filter(|axis| *axis != 1).collect();
                let wide = self.cast::<f32>();
                let mean = wide.reduce(Reduction::Mean, &axes);
                let variance = (wide - mean).square().reduce(Reduction::Mean, &axes);
                let inverse = (variance + epsilon).rsqrt();
                let y = (wide - mean) * inverse * scale + bias;
                [y.stored_as(x.data), mean, inverse]
            }
            _ => {
                let operands = [self, self.graph.constant(epsilon), scale, bias];
                self.graph.apply(what, &operands, |values| {
                    let x = &values[0];
                    let statistic = (DataType::FLOAT, x.layout.reshaped(values[2].shape())?);
                    Ok(Made {
                        operation: Operation::Norm(BackendNormMode::BATCH_NORM),
                        results: [
                            (x.data, x.layout.reshaped(x.shape())?),
                            statistic,
                            statistic,
                        ],
                    })
                })
            }
        };
        BatchNorm {
            y,
            mean,
            inverse_deviation,
        }
    }

    /// Normalises each channel by a known mean and variance. The shapes are as for
    /// [`batch_norm`](Self::batch_norm).
    #[track_caller]
    pub fn batch_norm_inference(
        self,
        scale: Self,
        bias: Self,
        mean: Self,
        variance: Self,
        epsilon: f32,
    ) -> Self {
        let [scale, bias, mean, variance] =
            self.per_channel("batch norm", [scale, bias, mean, variance]);
        let factor = (variance + epsilon).rsqrt() * scale;
        (self - mean) * factor + bias
    }

    /// Normalises over the last dimensions, as many as `scale` has, by their mean and variance.
    #[track_caller]
    pub fn layer_norm(self, scale: Self, bias: Self, epsilon: f32) -> Self {
        let operands = [self, self.graph.constant(epsilon), scale, bias];
        let [y] = self.graph.apply("layer norm", &operands, |values| {
            over_last(BackendNormMode::LAYER_NORM, values)
        });
        y
    }

    /// Normalises over the last dimensions, as many as `scale` has, by their root mean square.
    #[track_caller]
    pub fn rms_norm(self, scale: Self, epsilon: f32) -> Self {
        let operands = [self, self.graph.constant(epsilon), scale];
        let [y] = self.graph.apply("RMS norm", &operands, |values| {
            over_last(BackendNormMode::RMS_NORM, values)
        });
        y
    }

    /// Each of `parameters` as `f32`, in the shape that broadcasts along the channels.
    #[track_caller]
    fn per_channel<const N: usize>(self, what: &str, mut parameters: [Self; N]) -> [Self; N] {
        for parameter in &mut parameters {
            let shape = self.graph.attempt(what, &[self, *parameter], |values| {
                let (x, given) = (&values[0], &values[1]);
                require!(x.shape().len() > 1, "{x} must have a batch and channels");
                let (channels, mut shape) = (x.shape()[1], vec![1; x.shape().len()]);
                shape[1] = channels;
                require!(
                    given.shape() == shape || given.shape() == [channels],
                    "{given} must have the shape [{channels}] or {shape:?}, for the channels of {x}"
                );
                Ok(shape)
            });
            *parameter = parameter.cast::<f32>().reshape(&shape.unwrap_or_default());
        }
        parameters
    }
}

fn over_last(mode: BackendNormMode, values: &[Value]) -> Result<Made<1>> {
    let (x, scale) = (&values[0], &values[2]);
    require!(
        x.shape().ends_with(scale.shape()),
        "{scale} must have the last dimensions of {x}, those to normalise over"
    );
    if scale.data != DataType::FLOAT {
        require_same_type(x, scale)?;
    }
    if let Some(bias) = values.get(3) {
        require_same_type(scale, bias)?;
        require!(
            bias.shape() == scale.shape(),
            "{bias} must have the shape of {scale}"
        );
    }
    Made::one(Operation::Norm(mode), x.data, Layout::nchw(x.shape())?)
}
