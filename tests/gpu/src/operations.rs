//! Pooling, activations, softmax and reductions against the CPU.

use dnnbind::{Activation, Pooling, Reduction, Softmax};

use crate::{
    Outcome,
    case::Case,
    data::{Host, Real},
    reference::{self, Pool},
};

pub const ACTIVATIONS: [Activation; 6] = [
    Activation::Relu,
    Activation::Sigmoid,
    Activation::Tanh,
    // No element type holds this ceiling exactly, so no input lies on the kink.
    Activation::ClippedRelu(1.3),
    Activation::Elu(0.75),
    Activation::Swish(1.5),
];

/// All different within each channel of each item, in magnitude too, and exact in every type.
fn without_ties<T: Real>(case: &mut Case<T>, shape: &[usize]) -> Host {
    let mut x = Host::filled(shape, 0.0);
    for plane in x.values.chunks_mut(shape[2..].iter().product()) {
        for (at, value) in plane.iter_mut().enumerate() {
            *value = (at + 1) as f64 / if case.rng.bool() { 64.0 } else { -64.0 };
        }
        case.rng.shuffle(plane);
    }
    x
}

pub fn pooling<T: Real>(case: &mut Case<T>) -> Outcome {
    let shape = case.shape();
    let g = case.geometry(&shape, 1);
    let (pool, pooling) = match case.pick(&[0, 1, 2, 3]) {
        0 => (Pool::Max, Pooling::max(&g.window)),
        1 => (Pool::Max, Pooling::max_deterministic(&g.window)),
        2 => (Pool::Average, Pooling::average(&g.window)),
        _ => (
            Pool::AverageInside,
            Pooling::average_without_padding(&g.window),
        ),
    };
    let pooling = pooling.padding(&g.padding).stride(&g.stride);
    let x = without_ties(case, &shape);
    let dy = case.random(&[&shape[..2], &g.steps(&shape)].concat());
    let [y, dx] = reference::pooling(&g, pool, &x, &dy);

    let (cudnn, x) = (case.cudnn, case.upload(&x)?);
    case.cross();
    case.check(&y, 1.0, |y| cudnn.pooling_forward(&pooling, x.read(), y))?;
    let (y, dy) = (case.upload(&y)?, case.upload(&dy)?);
    case.cross();
    case.note("backward");
    case.check(&dx, 2.0, |dx| {
        cudnn.pooling_backward(&pooling, x.read(), y.read(), dy.read(), dx)
    })
}

pub fn activation<T: Real>(case: &mut Case<T>) -> Outcome {
    let (shape, kind) = (case.shape(), case.pick(&ACTIVATIONS));
    let (x, dy) = (case.random(&shape), case.random(&shape));
    let y = x.map(|x| reference::activation(kind, x));
    let dx = x.zip(&dy, |x, dy| dy * reference::slope(kind, x));

    let mut in_place = case.upload(&x)?;
    let (cudnn, x) = (case.cudnn, case.upload(&x)?);
    case.cross();
    case.check(&y, 1.0, |y| cudnn.activation_forward(kind, x.read(), y))?;
    case.note("in place");
    cudnn.activation_in_place(kind, in_place.write())?;
    in_place.expect(&y, 1.0)?;
    case.cross();
    let (y, dy) = (case.upload(&y)?, case.upload(&dy)?);
    case.note("backward");
    case.check(&dx, 1.0, |dx| {
        cudnn.activation_backward(kind, x.read(), y.read(), dy.read(), dx)
    })
}

pub fn softmax<T: Real>(case: &mut Case<T>) -> Outcome {
    let mut shape = case.shape();
    if case.rng.u8(..4) == 0 {
        shape = case.note(vec![shape[0], 101]);
    }
    let mut kept = shape.clone();
    let (whole, variant) = case.pick(&[
        (false, 0),
        (true, 1),
        (false, 2),
        (true, 0),
        (false, 1),
        (true, 2),
    ]);
    kept[1..if whole { shape.len() } else { 2 }].fill(1);
    let softmax = match whole {
        true => Softmax::over_items(),
        false => Softmax::over_channels(),
    };
    let softmax = [softmax, softmax.log(), softmax.fast()][variant];
    let (x, dy) = (case.random(&shape), case.random(&shape));
    let [y, dx] = reference::softmax(&kept, variant == 1, &x, &dy);

    let (cudnn, x, dy) = (case.cudnn, case.upload(&x)?, case.upload(&dy)?);
    case.check(&y, 1.0, |y| cudnn.softmax_forward(softmax, x.read(), y))?;
    let y = case.upload(&y)?;
    case.note("backward");
    case.check(&dx, 2.0, |dx| {
        cudnn.softmax_backward(softmax, y.read(), dy.read(), dx)
    })
}

pub fn reduction<T: Real>(case: &mut Case<T>) -> Outcome {
    use Reduction::*;
    let kinds = [
        Max,
        Sum,
        Product,
        Min,
        Mean,
        Norm1,
        AbsMax,
        Norm2,
        ProductOfNonZeros,
    ];
    let (mut shape, kind) = (case.shape(), case.pick(&kinds));
    let kept = shape
        .iter()
        .map(|size| if case.rng.bool() { *size } else { 1 });
    let mut kept: Vec<_> = kept.collect();
    if kept == shape {
        (shape[0], kept[0]) = (shape[0] + 1, 1);
    }
    let kept = case.note(kept);
    let mut x = case.random(&shape);
    if matches!(kind, Product | ProductOfNonZeros) {
        x = x.map(|value| 1.0 + value / 64.0).rounded::<T>();
        x.values[0] = 0.0;
    }
    let groups = reference::groups(&x, &kept);
    let mut y = Host::filled(&kept, 0.0);
    for (result, group) in y.values.iter_mut().zip(&groups) {
        let values: Vec<_> = group.iter().map(|at| x.values[*at]).collect();
        *result = reference::reduction(kind, &values);
    }

    let (cudnn, input) = (case.cudnn, case.upload(&x)?);
    case.cross();
    case.check(&y, 1.0, |y| cudnn.reduce(kind, input.read(), y))?;
    if !matches!(kind, Min | Max | AbsMax) {
        return Ok(());
    }
    case.note("indices");
    let mut result = case.upload(&y.map(|_| f64::NAN))?;
    let mut indices = cudnn.stream().clone_htod(&vec![u32::MAX; groups.len()])?;
    cudnn.reduce_with_indices(kind, input.read(), result.write(), &mut indices)?;
    result.expect(&y, 1.0)?;
    let indices = cudnn.stream().clone_dtoh(&indices)?;
    for ((index, group), wanted) in indices.iter().zip(&groups).zip(&y.values) {
        let found = group.get(*index as usize).map(|at| x.values[*at]);
        if found.map(|value| reference::reduction(kind, &[value])) != Some(*wanted) {
            return Err(format!("the index {index} leads to {found:?}, not {wanted}").into());
        }
    }
    Ok(())
}
