//! The arithmetic that keeps cuDNN inside a buffer, against enumeration. It needs no library.

use std::collections::HashSet;

use dnnbind::{Convolution, Layout, Pooling};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

fn offsets(shape: &[usize], strides: &[usize]) -> Vec<usize> {
    let step = |all: Vec<usize>, (size, stride): (&usize, &usize)| {
        let along = |start: usize| (0..*size).map(move |at| start + at * stride);
        all.into_iter().flat_map(along).collect()
    };
    shape.iter().zip(strides).fold(vec![0], step)
}

fn extremes(length: std::ops::Range<usize>) -> impl Strategy<Value = Vec<usize>> {
    let values = vec![
        0,
        1,
        1,
        1,
        1,
        2,
        2,
        3,
        1 << 16,
        (1 << 31) - 1,
        1 << 31,
        1 << 32,
        usize::MAX,
    ];
    vec(select(values), length)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn accepted_strides_neither_overlap_nor_leave_the_buffer(dims in vec((1..4usize, 1..30usize), 1..5)) {
        let (shape, strides): (Vec<_>, Vec<_>) = dims.into_iter().unzip();
        if let Ok(layout) = Layout::strided(&shape, &strides) {
            let all = offsets(&shape, &strides);
            prop_assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len());
            prop_assert_eq!(all.iter().max().unwrap() + 1, layout.buffer_len());
        }
    }

    #[test]
    fn packed_layouts_fill_their_buffer(shape in vec(1..4usize, 1..7)) {
        let count = shape.iter().product();
        let (nchw, nhwc) = (Layout::nchw(&shape)?, Layout::nhwc(&shape)?);
        prop_assert_eq!(offsets(&shape, nchw.strides()), (0..count).collect::<Vec<_>>());
        prop_assert_eq!(offsets(&shape, nhwc.strides()).len(), nhwc.buffer_len());
        prop_assert_eq!(nhwc.strides()[1.min(shape.len() - 1)], 1);
    }

    #[test]
    fn extreme_layouts_do_not_overflow(shape in extremes(0..10), strides in extremes(10..11)) {
        let strides = &strides[..shape.len()];
        for layout in [Layout::strided(&shape, strides), Layout::nhwc(&shape)].into_iter().flatten() {
            let reach = shape.iter().zip(layout.strides()).map(|(n, s)| (*n as u128 - 1) * *s as u128);
            prop_assert_eq!(reach.sum::<u128>() + 1, layout.buffer_len() as u128);
            prop_assert!(i32::try_from(layout.buffer_len()).is_ok());
        }
    }

    #[test]
    fn extreme_windows_do_not_overflow(values in extremes(6..7)) {
        let [size, window, padding, stride, dilation, groups] = values[..] else { unreachable!() };
        let (Ok(x), Ok(w)) = (Layout::nchw(&[1, 1, size]), Layout::nchw(&[1, 1, window])) else {
            return Ok(());
        };
        let settings = Convolution::new().padding(&[padding]).stride(&[stride]).groups(groups);
        let convolved = settings.dilation(&[dilation]).output(&x, &w);
        let pooled = Pooling::max(&[window]).padding(&[padding]).stride(&[stride]).output(&x);
        for (result, dilation) in [(convolved, dilation), (pooled, 1)] {
            let Ok(y) = result else { continue };
            // The last window fits, and one more would not.
            let end = |steps: usize| steps as u128 * stride as u128 + (window as u128 - 1) * dilation as u128;
            let (padded, steps) = (size as u128 + 2 * padding as u128, y.shape()[2]);
            prop_assert!(end(steps - 1) < padded && end(steps) >= padded);
        }
    }
}

#[test]
fn refusals_name_the_cause() -> dnnbind::Result<()> {
    let (x, w) = (Layout::nhwc(&[1, 4, 5, 5])?, Layout::nhwc(&[6, 4, 3, 3])?);
    assert_eq!(
        Convolution::new().output(&x, &w)?,
        Layout::nhwc(&[1, 6, 3, 3])?
    );
    for (result, words) in [
        (Layout::nchw(&[2, 0]), "none of them 0"),
        (Layout::nchw(&[1 << 16, 1 << 15]), "split it"),
        (
            Layout::strided(&[2, 3], &[2, 1]),
            "dimension 0 must be at least 3",
        ),
        (Layout::strided(&[2, 3], &[3]), "needs 2 strides"),
        (Pooling::max(&[2]).output(&x), "the window is [2]"),
        (Pooling::max(&[6, 6]).output(&x), "covers 6"),
        (
            Pooling::max(&[2, 2]).padding(&[2, 2]).output(&x),
            "less than the window",
        ),
        (Convolution::new().groups(2).output(&x, &w), "with 2 groups"),
        (
            Convolution::new().stride(&[0, 1]).output(&x, &w),
            "the stride is [0, 1]",
        ),
    ] {
        let said = result.unwrap_err().to_string();
        assert!(said.contains(words), "{said}");
    }
    Ok(())
}
