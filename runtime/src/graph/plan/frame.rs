//! Folds tensors of any rank into the few shapes that cuDNN's engines take.

use crate::{Layout, Result};

/// One way to show cuDNN a tensor, and all that broadcast to it, with no data moved.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    shape: Vec<usize>,
    /// The order that the dimensions must have in memory, the slowest first.
    order: Vec<usize>,
    /// For each dimension that cuDNN sees, those that it stands for.
    groups: Vec<Vec<usize>>,
    channels_last: bool,
    /// If above 1, the last group is cut into rows of this length, and the one before it is empty.
    row: usize,
}

impl Frame {
    /// Batch, channels and at least two spatial dimensions, with the channels where `like` has them.
    pub fn image(shape: &[usize], like: &Layout) -> Self {
        let (rank, channels_last) = (shape.len(), like.has_channels_last());
        let mut groups: Vec<_> = (0..rank).map(|axis| vec![axis]).collect();
        groups.resize(rank.max(4), Vec::new());
        let mut order: Vec<_> = (0..rank).collect();
        if channels_last {
            order[1..].rotate_left(1);
        }
        Self {
            order,
            channels_last,
            ..Self::plain(shape, groups)
        }
    }

    /// A batch of matrices.
    pub fn matrices(shape: &[usize]) -> Self {
        let rows = shape.len() - 2;
        Self::plain(shape, vec![(0..rows).collect(), vec![rows], vec![rows + 1]])
    }

    /// Rows as the batch, and the last `columns` dimensions as channels.
    pub fn rows(shape: &[usize], columns: usize) -> Self {
        let (all, split) = (shape.len(), shape.len() - columns);
        let groups = [0..split, split..all, 0..0, 0..0].map(Iterator::collect);
        Self {
            channels_last: true,
            ..Self::plain(shape, groups.to_vec())
        }
    }

    /// Three dimensions for pointwise work, if `operands` broadcast in so few ways.
    /// Each of `axes` stays a dimension of its own.
    pub fn flat(result: &Layout, operands: &[Vec<usize>], axes: &[usize]) -> Option<Self> {
        let shape = result.shape();
        let mut groups = runs(result, operands, axes);
        let mut row = 1;
        if let ([only], []) = (&groups[..], axes) {
            // The kernels work on tiles, of which a single row would waste most.
            row = row_length(only.iter().map(|axis| shape[*axis]).product());
        }
        let spare = 3usize.checked_sub(groups.len())?;
        groups.splice(..0, vec![Vec::new(); spare]);
        Some(Self {
            order: result.order(),
            row,
            ..Self::plain(shape, groups)
        })
    }

    /// An image of one column, if reducing `x` to `kept` sums its pixels, its channels or both.
    pub fn for_reduction(x: &Layout, kept: &[usize]) -> Option<Self> {
        let [pixels, channels] = runs(x, &[kept.to_vec()], &[]).try_into().ok()?;
        Some(Self {
            order: x.order(),
            channels_last: true,
            ..Self::plain(x.shape(), vec![vec![], channels, pixels, vec![]])
        })
    }

    fn plain(shape: &[usize], groups: Vec<Vec<usize>>) -> Self {
        Self {
            shape: shape.to_vec(),
            order: (0..shape.len()).collect(),
            groups,
            channels_last: false,
            row: 1,
        }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// How many dimensions cuDNN sees.
    pub fn folded_rank(&self) -> usize {
        self.groups.len()
    }

    /// How a tensor of `shape` must lie in memory.
    pub fn arrangement(&self, shape: &[usize]) -> Result<Layout> {
        Layout::in_order(shape, &self.order)
    }

    /// What cuDNN is told of such a tensor. Nothing if it broadcasts along only a part of a group.
    pub fn fold(&self, shape: &[usize]) -> Option<Layout> {
        let size = |group: &[usize], of: &[usize]| group.iter().map(|at| of[*at]).product();
        let mut folded: Vec<usize> = Vec::new();
        for group in &self.groups {
            let own = size(group, shape);
            if group.len() > 1 && own != 1 && own != size(group, &self.shape) {
                return None;
            }
            folded.push(own);
        }
        if let [.., rows, last] = &mut folded[..]
            && self.row > 1
            && *last > 1
        {
            (*rows, *last) = (*last / self.row, self.row);
        }
        match self.channels_last {
            true => Layout::nhwc(&folded).ok(),
            false => Layout::nchw(&folded).ok(),
        }
    }

    /// The dimension that cuDNN sees for `axis`, if it stands for no other.
    pub fn axis(&self, axis: usize) -> Option<usize> {
        let found = self.groups.iter().position(|group| group == &[axis]);
        found.filter(|_| self.row == 1)
    }
}

/// The dimensions of `full` in memory order, in runs along which each of `others` has all or nothing.
fn runs(full: &Layout, others: &[Vec<usize>], apart: &[usize]) -> Vec<Vec<usize>> {
    let mut order = full.order();
    order.retain(|axis| full.shape()[*axis] > 1 || apart.contains(axis));
    let belong_together = |first: &usize, second: &usize| {
        let is_alike = |other: &Vec<usize>| (other[*first] == 1) == (other[*second] == 1);
        others.iter().all(is_alike) && !apart.contains(first) && !apart.contains(second)
    };
    (order.chunk_by(belong_together).map(<[usize]>::to_vec)).collect()
}

/// A divisor of `count` that suits wide loads, or 1 to leave it whole.
fn row_length(count: usize) -> usize {
    let divisors = (2..=512).filter(|row| count.is_multiple_of(*row));
    let best = divisors.max_by_key(|row: &usize| (row.trailing_zeros().min(7), *row));
    best.unwrap_or(1)
}
