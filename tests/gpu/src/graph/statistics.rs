//! Reductions, softmax, pooling and normalisation.

use dnnbind::{Pooling, Reduction::*, graph::Options};

use super::{linear, sheet::Sheet};
use crate::{
    Outcome,
    data::{Host, Order::*, Real},
    reference::{self, Pool},
};

const EPSILON: f32 = 0.125;

pub fn reduction<T: Real>(sheet: &Sheet) -> Outcome {
    let kinds = [
        Sum,
        Product,
        ProductOfNonZeros,
        Min,
        Max,
        AbsMax,
        Mean,
        Norm1,
        Norm2,
    ];
    let kind = sheet.pick(&kinds);
    let (shape, axes): (&[_], &[_]) = sheet.pick(&[
        (&[37, 24][..], &[1][..]),
        (&[37, 24], &[0]),
        (&[3, 8, 5, 7], &[0, 2, 3]),
        (&[3, 5, 4, 6], &[2, 3]),
        (&[4, 3, 7], &[0, 1, 2]),
        (&[300, 1, 3], &[1]),
        (&[5, 301], &[1]),
    ]);
    let mut x = sheet.random::<T>(shape);
    x = match kind {
        // Near 1, so that products stay in range.
        Product => x.map(|x| (1.0 + x / 16.0).copysign(x)),
        ProductOfNonZeros => x.map(|x| if x < -1.5 { 0.0 } else { 1.0 + x / 64.0 }),
        // All on the far side of 0, which a wrong starting value would give.
        Max => x.map(|x| x - 3.0),
        Min => x.map(|x| x + 3.0),
        _ => x,
    }
    .rounded::<T>();
    let ours = sheet.input::<T>(&x, sheet.draw(&[Nchw, Nchw, Nhwc, Gaps]))?;
    sheet.expect::<T>(ours.reduce(kind, axes), &x.reduce(kind, axes), 1.0)?;
    match sheet.draw(&[false, false, true]) {
        true => sheet
            .check_with(|| Options::new().deterministic())
            .map(drop),
        false => sheet.check(),
    }
}

pub fn softmax<T: Real>(sheet: &Sheet) -> Outcome {
    // Too large for `exp`, unless the greatest is taken off first.
    let x = sheet.random::<T>(&[3, 10, 7]).map(|x| x * 64.0);
    let axis = sheet.pick(&[2, 1, 0]);
    let powers = x.map(f64::exp);
    let shares = powers.combine(&powers.reduce(Sum, &[axis]), |x, sum| x / sum);
    sheet.expect::<T>(sheet.input::<T>(&x, Nchw)?.softmax(axis), &shares, 1.0)?;
    sheet.check()
}

pub fn pooling<T: Real>(sheet: &Sheet) -> Outcome {
    let pool = sheet.pick(&[Pool::Max, Pool::Average, Pool::AverageInside]);
    let (shape, geometry) = linear::geometry(sheet, sheet.draw(&[3, 16]), 1);
    let x = sheet.random::<T>(&shape).map(|x| x - 1.0).rounded::<T>();
    let like = Host::filled(&[&shape[..2], &geometry.steps(&shape)].concat(), 0.0);
    let [y, _] = reference::pooling(&geometry, pool, &x, &like);
    let settings = match pool {
        Pool::Max => Pooling::max(&geometry.window),
        Pool::Average => Pooling::average(&geometry.window),
        Pool::AverageInside => Pooling::average_without_padding(&geometry.window),
    };
    let settings = settings.padding(&geometry.padding).stride(&geometry.stride);
    let ours = sheet.input::<T>(&x, sheet.pick(&[Nhwc, Nchw]))?;
    sheet.expect::<T>(ours.pooling(&settings), &y, 1.0)?;
    sheet.check()
}

/// `x` less its mean along `axes`, that mean, and one over its deviation.
fn moments(x: &Host, axes: &[usize], is_centred: bool) -> [Host; 3] {
    let mean = x
        .reduce(Mean, axes)
        .map(|mean| mean * f64::from(is_centred));
    let centred = x.combine(&mean, |x, mean| x - mean);
    let variance = centred.map(|x| x * x).reduce(Mean, axes);
    [centred, mean, variance.map(inverse_deviation)]
}

fn inverse_deviation(variance: f64) -> f64 {
    (variance + f64::from(EPSILON)).sqrt().recip()
}

fn affine(centred: &Host, inverse: &Host, scale: &Host, bias: &Host) -> Host {
    let unit = centred.combine(inverse, |x, inverse| x * inverse);
    (unit.combine(scale, |x, scale| x * scale)).combine(bias, |x, bias| x + bias)
}

pub fn batch_norm<T: Real>(sheet: &Sheet) -> Outcome {
    let shape = sheet.pick(&[
        &[3, 16, 5, 7][..],
        &[2, 3, 4, 4],
        &[2, 8, 3, 4, 5],
        &[9, 24],
        &[2, 8, 11],
    ]);
    let x = sheet.random::<T>(shape).map(|x| x + 0.5).rounded::<T>();
    let ours = sheet.input::<T>(&x, sheet.pick(&[Nhwc, Nchw]))?;
    let axes: Vec<_> = (0..shape.len()).filter(|axis| *axis != 1).collect();
    let [centred, mean, inverse] = moments(&x, &axes, true);
    let [scale, bias, known_mean] = [(); 3].map(|()| sheet.random::<T>(&mean.shape));
    let variance = sheet.random::<f32>(&mean.shape).map(f64::abs);
    let our_scale = sheet.input::<T>(&scale.reshape(&[shape[1]]), Nchw)?;
    let our_bias = sheet.input::<f32>(&bias, Nchw)?;

    let training = ours.batch_norm(our_scale, our_bias, EPSILON);
    sheet.expect::<T>(training.y, &affine(&centred, &inverse, &scale, &bias), 1.0)?;
    if sheet.draw(&[true, true, false]) {
        sheet.expect::<f32>(training.mean, &mean, 1.0)?;
        sheet.expect::<f32>(training.inverse_deviation, &inverse, 1.0)?;
    }

    let [our_mean, our_variance] = [&known_mean, &variance].map(|x| sheet.input::<f32>(x, Nchw));
    let y = ours.batch_norm_inference(our_scale, our_bias, our_mean?, our_variance?, EPSILON);
    let centred = x.combine(&known_mean, |x, mean| x - mean);
    let inverse = variance.map(inverse_deviation);
    sheet.expect::<T>(y, &affine(&centred, &inverse, &scale, &bias), 1.0)?;
    sheet.check()
}

pub fn layer_and_rms_norm<T: Real>(sheet: &Sheet) -> Outcome {
    let (shape, last): (&[_], _) = sheet.pick(&[
        (&[2, 5, 64][..], 1),
        (&[6, 7], 1),
        (&[3, 4, 5, 6], 3),
        (&[768], 1),
        (&[33, 4096], 1),
    ]);
    let x = sheet.random::<T>(shape).map(|x| x + 0.5).rounded::<T>();
    let ours = sheet.input::<T>(&x, sheet.draw(&[Nchw, Nchw, Nhwc]))?;
    let axes: Vec<_> = (shape.len() - last..shape.len()).collect();
    let [scale, bias] = [(); 2].map(|()| sheet.random::<T>(&shape[axes[0]..]));
    let are_wide = sheet.pick(&[false, true]);
    let parameter = |host| match are_wide {
        true => sheet.input::<f32>(host, Nchw),
        false => sheet.input::<T>(host, Nchw),
    };
    let our_scale = parameter(&scale)?;

    let [centred, _, inverse] = moments(&x, &axes, true);
    let y = ours.layer_norm(our_scale, parameter(&bias)?, EPSILON);
    sheet.expect::<T>(y, &affine(&centred, &inverse, &scale, &bias), 1.0)?;
    let [_, _, inverse] = moments(&x, &axes, false);
    let theirs = affine(&x, &inverse, &scale, &bias.map(|_| 0.0));
    sheet.expect::<T>(ours.rms_norm(our_scale, EPSILON), &theirs, 1.0)?;
    sheet.check()
}
