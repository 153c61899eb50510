//! Convolutions against the CPU.

use dnnbind::{Convolution, Epilogue, Pass, Search, checked::MathType};

use crate::{
    Outcome,
    case::Case,
    data::{Device, Host, Order, Real, positions},
    operations::ACTIVATIONS,
    reference,
};

/// Transforms such as Winograd's and the FFT lose more than a plain sum does.
const SLACK: f64 = 4.0;

struct Setup<T> {
    convolution: Convolution,
    slack: f64,
    x: Device<T>,
    w: Device<T>,
    dy: Device<T>,
    /// `y`, `dx` and `dw`.
    expected: [Host; 3],
}

fn filter_order(order: Order) -> Order {
    match order {
        Order::Nhwc => order,
        _ => Order::Nchw,
    }
}

fn setup<T: Real>(case: &mut Case<T>) -> dnnbind::Result<Setup<T>> {
    let mut shape = case.shape();
    let g = case.geometry(&shape, 2);
    let (groups, flip) = (
        [1, 1, 1, 1, 2, 3, 5, 16][case.rng.usize(..8)],
        case.rng.u8(..4) == 0,
    );
    let mut filter = [&[groups * case.rng.usize(1..6), shape[1]], &g.window[..]].concat();
    if case.turn % 5 >= 3 {
        // Tensor cores have kernels of their own for such channel counts.
        let channels = 1 << case.rng.u32(..5);
        (filter[0], filter[1]) = (groups * channels, channels);
    }
    shape[1] = filter[1] * groups;
    case.note((groups, flip, &filter));
    let (x, w) = (case.random(&shape), case.random(&filter));
    let dy = case.random(&[&[shape[0], filter[0]], &g.steps(&shape)[..]].concat());

    let mut convolution = Convolution::new().groups(groups).padding(&g.padding);
    convolution = convolution.stride(&g.stride).dilation(&g.dilation);
    if flip {
        convolution = convolution.flipped();
    }
    let is_tf32 = size_of::<T>() == 4 && case.rng.bool();
    if size_of::<T>() == 4 && !is_tf32 {
        convolution = convolution.math(MathType::FMA_MATH);
    }
    Ok(Setup {
        convolution,
        slack: if is_tf32 { SLACK * 30.0 } else { SLACK },
        expected: reference::convolution(&g, flip, &x, &w, &dy),
        x: case.upload(&x)?,
        w: Device::upload(case.cudnn, &w, filter_order(case.order))?,
        dy: Device::upload(case.cudnn, &dy, case.other_order)?,
    })
}

impl<T: Real> Setup<T> {
    fn check(&self, case: &mut Case<T>, pass: Pass, settings: &Convolution) -> Outcome {
        let (cudnn, order, [y, dx, dw]) = (case.cudnn, case.order, &self.expected);
        let (x, w, dy) = (self.x.read(), self.w.read(), self.dy.read());
        let expected;
        (expected, case.order) = match case.note(pass) {
            Pass::Forward => (y, case.other_order),
            Pass::BackwardData => (dx, order),
            Pass::BackwardFilter => (dw, filter_order(order)),
        };
        let outcome = case.check(expected, self.slack, |out| match pass {
            Pass::Forward => cudnn.convolution_forward(settings, x, w, out),
            Pass::BackwardData => cudnn.convolution_backward_data(settings, w, dy, out),
            Pass::BackwardFilter => cudnn.convolution_backward_filter(settings, x, dy, out),
        });
        case.order = order;
        outcome
    }
}

const PASSES: [Pass; 3] = [Pass::Forward, Pass::BackwardData, Pass::BackwardFilter];

pub fn passes<T: Real>(case: &mut Case<T>) -> Outcome {
    let setup = setup(case)?;
    (PASSES.into_iter()).try_for_each(|pass| setup.check(case, pass, &setup.convolution))
}

/// Every algorithm that a search offers must give the right result.
pub fn search<T: Real>(case: &mut Case<T>) -> Outcome {
    let (setup, pass) = (setup(case)?, case.pick(&PASSES));
    let Setup { x, w, dy, .. } = &setup;
    let measured = setup.convolution.clone().search(Search::Measure);
    let cudnn = case.cudnn;
    let list =
        |settings: &_| cudnn.algorithms::<T>(pass, settings, &x.layout, &w.layout, &dy.layout);
    let candidates = list(&measured)?;
    if candidates.is_empty() {
        return setup.check(case, pass, &measured);
    }
    let times: Option<Vec<_>> = candidates.iter().map(|each| each.time).collect();
    if !times.is_some_and(|times| times.is_sorted()) {
        return Err(format!("not timed, fastest first: {candidates:?}").into());
    }
    let limited = list(&setup.convolution.clone().workspace_limit(0).deterministic())?;
    if limited.iter().any(|c| c.workspace > 0 || !c.deterministic) {
        return Err(format!("beyond the limits: {limited:?}").into());
    }
    setup.check(case, pass, &measured)?;
    candidates.iter().try_for_each(|candidate| {
        let search = Search::Fixed(case.note(candidate.algorithm));
        setup.check(case, pass, &setup.convolution.clone().search(search))
    })
}

pub fn fused<T: Real>(case: &mut Case<T>) -> Outcome {
    let setup = setup(case)?;
    let [relu, sigmoid, ..] = ACTIVATIONS.map(Some);
    let activation = case.pick(&[relu, None, relu, sigmoid]);
    let (cudnn, sums) = (case.cudnn, &setup.expected[0]);
    let (bias, z) = (case.random(&sums.shape[1..2]), case.random(&sums.shape));
    let on_device = Device::<T>::upload(cudnn, &bias, Order::Nchw)?;
    let mut epilogue = Epilogue::bias(&on_device.buffer);
    if let Some(activation) = activation {
        epilogue = epilogue.activation(activation);
    }
    let expected = |alpha: f64, factor: f64| {
        let mut y = sums.zip(&z, |sum, z| alpha * sum + factor * z);
        for (value, position) in y.values.iter_mut().zip(positions(&sums.shape)) {
            *value += bias.values[position[1]];
        }
        y.map(|y| activation.map_or(y, |kind| reference::activation(kind, y)))
    };
    let (x, w, settings) = (setup.x.read(), setup.w.read(), &setup.convolution);
    case.cross();
    let blank = sums.map(|_| f64::NAN);

    let mut y = case.upload(&blank)?;
    cudnn.convolution_bias_activation(settings, x, w, epilogue, y.write())?;
    y.expect(&expected(1.0, 0.0), setup.slack)?;

    case.note("residual");
    let (mut y, mut residual) = (case.upload(&blank)?, case.upload(&z)?);
    let with_z = epilogue.residual(0.25, residual.read());
    cudnn.convolution_bias_activation(settings, x, w, with_z, y.write().blend(0.5, 0.0))?;
    y.expect(&expected(0.5, 0.25), setup.slack)?;

    case.note("onto itself");
    cudnn.convolution_bias_activation(
        settings,
        x,
        w,
        epilogue,
        residual.write().blend(1.0, -1.0),
    )?;
    residual.expect(&expected(1.0, -1.0), setup.slack)
}
