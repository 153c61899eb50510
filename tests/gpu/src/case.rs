//! One random case of an operation.

use std::marker::PhantomData;

use dnnbind::{Cudnn, Output};
use fastrand::Rng;

use crate::{
    Outcome,
    data::{Device, Host, Order, Real},
    reference::Geometry,
};

pub struct Case<'a, T> {
    pub cudnn: &'a Cudnn,
    pub rng: Rng,
    /// How tensors are laid out now, and how those on the other side of the operation are.
    pub order: Order,
    pub other_order: Order,
    /// Counts the cases of one kind, so that each setting gets its turn.
    pub turn: usize,
    /// What was drawn, for the report of a failure.
    pub about: String,
    pub element: PhantomData<T>,
}

impl<T: Real> Case<'_, T> {
    pub fn pick<C: Copy + std::fmt::Debug>(&mut self, choices: &[C]) -> C {
        self.note(choices[self.turn % choices.len()])
    }

    pub fn note<V: std::fmt::Debug>(&mut self, value: V) -> V {
        self.about += &format!(" {value:?}");
        value
    }

    /// A batch, channels, and 1 to 3 spatial dimensions, mostly 2.
    pub fn shape(&mut self) -> Vec<usize> {
        let (spatial, most) = [(1, 23), (2, 13), (2, 13), (3, 6)][self.rng.usize(..4)];
        let mut shape = vec![self.rng.usize(1..4), self.rng.usize(1..8)];
        shape.extend((0..spatial).map(|_| self.rng.usize(1..=most)));
        self.note(shape)
    }

    /// A window that fits `shape`.
    pub fn geometry(&mut self, shape: &[usize], most_dilation: usize) -> Geometry {
        let geometry = Geometry::random(&mut self.rng, shape, most_dilation);
        self.note(geometry)
    }

    /// Turns from the input's side to the output's, or back.
    pub fn cross(&mut self) {
        std::mem::swap(&mut self.order, &mut self.other_order);
    }

    pub fn random(&mut self, shape: &[usize]) -> Host {
        Host::random::<T>(&mut self.rng, shape)
    }

    pub fn upload(&self, host: &Host) -> dnnbind::Result<Device<T>> {
        Device::upload(self.cudnn, host, self.order)
    }

    /// Runs `operation` to overwrite NaNs, and again to blend with random contents.
    pub fn check(
        &mut self,
        expected: &Host,
        slack: f64,
        operation: impl Fn(Output<T>) -> dnnbind::Result<()>,
    ) -> Outcome {
        let mut result = self.upload(&expected.map(|_| f64::NAN))?;
        operation(result.write())?;
        result.expect(expected, slack)?;

        let before = self.random(&expected.shape);
        let mut result = self.upload(&before)?;
        operation(result.write().blend(0.75, -0.5))?;
        let blended = expected.zip(&before, |new, old| 0.75 * new - 0.5 * old);
        let outcome = result.expect(&blended, slack);
        outcome.map_err(|error| format!("blended: {error}").into())
    }
}
