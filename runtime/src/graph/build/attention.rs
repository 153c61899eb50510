//! Scaled dot-product attention.

use super::{
    Tensor,
    graph::{Made, require_same_type},
    program::{Operation, Value},
};
use crate::{Layout, Result, checked::DataType, error::require};

/// The settings of [`Tensor::attention`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Attention {
    causal: bool,
    scale: Option<f32>,
}

impl Attention {
    /// Each query sees every key, and scores are divided by the root of the keys' width.
    pub fn new() -> Self {
        Self::default()
    }

    /// Query `i` sees only the keys up to `i`, counted from the first of each.
    pub fn causal(self) -> Self {
        let causal = true;
        Self { causal, ..self }
    }

    /// Multiplies the scores by this instead.
    pub fn scale(self, scale: f32) -> Self {
        let scale = Some(scale);
        Self { scale, ..self }
    }
}

impl Tensor<'_> {
    /// `softmax(q kᵀ scale) v`, where `self` is `q`. Shapes go batch, heads, sequence, width.
    ///
    /// `k` and `v` may have fewer heads, each of which then serves a run of neighbours in `q`.
    /// With `f16` or `bf16` and widths that are multiples of 8 up to 256, it is one kernel.
    /// Otherwise it is computed in `f32`, with all scores in memory.
    #[track_caller]
    pub fn attention(self, k: Self, v: Self, settings: &Attention) -> Self {
        let found = self.graph.attempt("attention", &[self, k, v], |values| {
            Ok((values[0].clone(), Sizes::of(values)?))
        });
        let Some((q, sizes)) = found else {
            return self.graph.tensor(None);
        };
        let causal = settings.causal;
        let scale = (settings.scale).unwrap_or((sizes.key_width as f32).sqrt().recip());
        let has_kernel = |width: usize| width.is_multiple_of(8) && width <= 256;
        if q.data == DataType::FLOAT
            || !has_kernel(sizes.key_width)
            || !has_kernel(sizes.value_width)
        {
            let [wide, k, v] = [self.cast::<f32>(), k.cast::<f32>(), v.cast::<f32>()];
            return wide.unfused(k, v, &sizes, scale, causal).stored_as(q.data);
        }
        let operands = [self, k, v, self.graph.constant(scale)];
        let [result] = self.graph.apply("attention", &operands, |_| {
            let mut order = q.layout.order();
            order.sort_by_key(|axis| *axis == 3);
            let layout = Layout::in_order(&sizes.result(), &order)?;
            Made::one(Operation::Attention { causal }, q.data, layout)
        });
        result
    }

    #[track_caller]
    fn unfused(self, k: Self, v: Self, sizes: &Sizes, scale: f32, causal: bool) -> Self {
        // The heads that share their keys become the rows of one matrix.
        let Sizes {
            batch,
            heads,
            key_heads,
            queries,
            keys,
            ..
        } = *sizes;
        let grouped = |width| [batch, key_heads, heads / key_heads * queries, width];
        let q = self.reshape(&grouped(sizes.key_width));
        let mut scores = q.matmul(k.transpose(2, 3)) * scale;
        if causal {
            let is_seen = self.index(2).ge(k.index(2).transpose(2, 3));
            let by_head = scores.reshape(&[batch, heads, queries, keys]);
            scores = (by_head + is_seen.select(0.0, f32::NEG_INFINITY)).reshape(&grouped(keys));
        }
        scores.softmax(3).matmul(v).reshape(&sizes.result())
    }
}

struct Sizes {
    batch: usize,
    heads: usize,
    key_heads: usize,
    queries: usize,
    keys: usize,
    key_width: usize,
    value_width: usize,
}

impl Sizes {
    fn of(values: &[Value]) -> Result<Self> {
        let (q, k, v) = (&values[0], &values[1], &values[2]);
        for each in values {
            require_same_type(q, each)?;
            require!(
                each.shape().len() == 4,
                "{each} must have the dimensions batch, heads, sequence and width"
            );
        }
        let (of_q, of_k, of_v) = (q.shape(), k.shape(), v.shape());
        require!(
            of_q[0] == of_k[0] && of_q[3] == of_k[3],
            "the keys {k} must have the batch and the width of the queries {q}"
        );
        require!(
            of_q[1].is_multiple_of(of_k[1]),
            "the heads of the keys {k} must divide those of the queries {q}"
        );
        require!(
            of_k[..3] == of_v[..3],
            "the values {v} must have the batch, the heads and the sequence of the keys {k}"
        );
        Ok(Self {
            batch: of_q[0],
            heads: of_q[1],
            key_heads: of_k[1],
            queries: of_q[2],
            keys: of_k[2],
            key_width: of_q[3],
            value_width: of_v[3],
        })
    }

    fn result(&self) -> [usize; 4] {
        [self.batch, self.heads, self.queries, self.value_width]
    }
}
