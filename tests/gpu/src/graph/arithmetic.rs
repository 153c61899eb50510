//! Whole tensors on the host, by their definitions.

use dnnbind::Reduction;

use crate::{
    data::{Host, positions},
    reference,
};

impl Host {
    pub fn from_fn(shape: &[usize], value: impl FnMut(Vec<usize>) -> f64) -> Self {
        Self {
            shape: shape.to_vec(),
            values: positions(shape).map(value).collect(),
        }
    }

    /// The element that broadcasts to `position`.
    pub fn at(&self, position: &[usize]) -> f64 {
        let own = position[position.len() - self.shape.len()..].iter();
        let own: Vec<_> = own.zip(&self.shape).map(|(at, size)| at % size).collect();
        self.values[self.index(&own)]
    }

    pub fn combine(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let shape = stretched(&self.shape, &other.shape);
        Self::from_fn(&shape, |at| function(self.at(&at), other.at(&at)))
    }

    pub fn reshape(&self, shape: &[usize]) -> Self {
        let (shape, values) = (shape.to_vec(), self.values.clone());
        Self { shape, values }
    }

    pub fn transpose(&self, first: usize, second: usize) -> Self {
        let mut shape = self.shape.clone();
        shape.swap(first, second);
        Self::from_fn(&shape, |mut at| {
            at.swap(first, second);
            self.at(&at)
        })
    }

    pub fn reduce(&self, kind: Reduction, axes: &[usize]) -> Self {
        let mut shape = self.shape.clone();
        axes.iter().for_each(|axis| shape[*axis] = 1);
        let one = |group: Vec<usize>| {
            let values: Vec<_> = group.iter().map(|at| self.values[*at]).collect();
            reference::reduction(kind, &values)
        };
        let values = reference::groups(self, &shape)
            .into_iter()
            .map(one)
            .collect();
        Self { shape, values }
    }

    pub fn matmul(&self, right: &Self) -> Self {
        let (of_a, of_b) = (self.shape.len() - 2, right.shape.len() - 2);
        let batch = stretched(&self.shape[..of_a], &right.shape[..of_b]);
        let shape = [&batch[..], &[self.shape[of_a], right.shape[of_b + 1]]].concat();
        Self::from_fn(&shape, |at| {
            let (mut in_a, mut in_b) = (at.clone(), at);
            let term = |k| {
                (in_a[batch.len() + 1], in_b[batch.len()]) = (k, k);
                self.at(&in_a) * right.at(&in_b)
            };
            (0..right.shape[of_b]).map(term).sum()
        })
    }
}

fn stretched(first: &[usize], second: &[usize]) -> Vec<usize> {
    let from_end = |shape: &[usize], back| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let backs = (0..first.len().max(second.len())).rev();
    (backs.map(|back| from_end(first, back).max(from_end(second, back)))).collect()
}

/// By its power series, which is good to 1e-12 up to 3.
pub fn erf(x: f64) -> f64 {
    let mut power = x;
    let term = |n: i32| {
        let term = power / f64::from(2 * n + 1);
        power *= -x * x / f64::from(n + 1);
        term
    };
    (0..60).map(term).sum::<f64>() * std::f64::consts::FRAC_2_SQRT_PI
}
