//! Convolutions and matrix products.

use super::{
    Tensor,
    graph::{Made, require_same_type},
    pointwise::broadcast,
    program::{Operation, Value},
};
use crate::{Convolution, Error, Layout, Pass, Result, checked::MathType, error::require};

impl Tensor<'_> {
    /// Convolves it with `filter`. The result has the channels where `self` has them.
    #[track_caller]
    pub fn convolution(self, filter: Self, settings: &Convolution) -> Self {
        self.convolve("convolution", Pass::Forward, filter, &[], settings)
    }

    /// The gradient of a convolution's input, of the shape `input`. `self` is that of its result.
    #[track_caller]
    pub fn convolution_backward_data(
        self,
        filter: Self,
        input: &[usize],
        settings: &Convolution,
    ) -> Self {
        self.convolve("data gradient", Pass::BackwardData, filter, input, settings)
    }

    /// The gradient of a convolution's filter, of the shape `filter`. `self` is its input.
    #[track_caller]
    pub fn convolution_backward_filter(
        self,
        dy: Self,
        filter: &[usize],
        settings: &Convolution,
    ) -> Self {
        let what = "filter gradient";
        self.convolve(what, Pass::BackwardFilter, dy, filter, settings)
    }

    /// `[.., m, k]` times `[.., k, n]`. The dimensions in front broadcast.
    #[track_caller]
    pub fn matmul(self, right: Self) -> Self {
        let found = self.graph.attempt("matmul", &[self, right], |values| {
            let (a, b) = (&values[0], &values[1]);
            require_same_type(a, b)?;
            let ([.., m, k], [.., rows, n]) = (a.shape(), b.shape()) else {
                let message = format!("{a} and {b} must each have at least 2 dimensions");
                return Err(Error::InvalidArgument(message));
            };
            require!(
                k == rows,
                "{a} has {k} columns and {b} has {rows} rows; they must be equal"
            );
            let batch = broadcast(values, |x| &x.shape()[..x.shape().len() - 2])?;
            let layout = Layout::nchw(&[&batch[..], &[*m, *n]].concat())?;
            let is_shared =
                a.shape().iter().product::<usize>() == m * k && batch.iter().any(|size| *size > 1);
            Ok((a.data, layout, is_shared))
        });
        let Some((data, layout, is_shared)) = found else {
            return self.graph.tensor(None);
        };
        if is_shared {
            // Only on the right can one matrix serve a batch without being repeated.
            return right
                .flipped()
                .matmul(self.flipped())
                .flipped()
                .with_layout(layout);
        }
        let made = |_: &_| Made::one(Operation::Matmul, data, layout);
        let [product] = self.graph.apply("matmul", &[self, right], made);
        product
    }

    /// With its last two dimensions exchanged.
    #[track_caller]
    fn flipped(self) -> Self {
        let rank = self.layout().map_or(2, |layout| layout.shape().len());
        self.transpose(rank - 2, rank - 1)
    }

    #[track_caller]
    fn convolve(
        self,
        what: &'static str,
        pass: Pass,
        other: Self,
        gradient: &[usize],
        settings: &Convolution,
    ) -> Self {
        let [result] = self.graph.apply(what, &[self, other], |values| {
            let (first, second) = (&values[0], &values[1]);
            require_same_type(first, second)?;
            require!(
                !settings.steers_the_search(),
                "a graph takes the search, the workspace limit and determinism from \
                 `graph::Options`; leave them out of the `Convolution`"
            );
            let (filter, layout) =
                infer(pass, first, second, gradient, settings).map_err(|cause| {
                    Error::InvalidArgument(format!("{first} and {second}: {cause}"))
                })?;
            let operation = Operation::Convolution {
                pass,
                window: settings.window.clone(),
                mode: settings.mode,
                tensor_cores: settings.math_for(first.data, &filter) != MathType::FMA_MATH,
            };
            Made::one(operation, first.data, layout)
        });
        result
    }
}

/// The layouts of the filter and of the result.
fn infer(
    pass: Pass,
    first: &Value,
    second: &Value,
    gradient: &[usize],
    settings: &Convolution,
) -> Result<(Layout, Layout)> {
    if pass == Pass::Forward {
        let result = settings.output(&first.layout, &second.layout)?;
        return Ok((second.layout, result));
    }
    let result = first.layout.reshaped(gradient)?;
    let (x, w, dy) = match pass {
        Pass::BackwardData => (result, second.layout, first),
        _ => (first.layout, result, second),
    };
    let y = settings.output(&x, &w)?;
    require!(
        y.shape() == dy.shape(),
        "an input {:?} and a filter {:?} give {:?}, which {} must match",
        x.shape(),
        w.shape(),
        y.shape(),
        dy.name
    );
    Ok((w, result))
}
