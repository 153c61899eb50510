//! Prints the nanoseconds of one of cuDNN's cheapest calls: through a pointer, then as bound.

use std::{error::Error, hint::black_box, ptr, time::Instant};

use dnnbind_sys::cudnn::*;

const CALLS: u32 = 20_000;
const ROUNDS: usize = 2_000;

#[inline(never)]
fn nanoseconds(mut call: impl FnMut() -> bool) -> f64 {
    let start = Instant::now();
    for _ in 0..CALLS {
        assert!(call());
    }
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

fn main() -> Result<(), Box<dyn Error>> {
    type Function = unsafe extern "C" fn(cudnnTensorDescriptor_t, *mut usize) -> cudnnStatus_t;
    let (mut tensor, mut size, ok) = (ptr::null_mut(), 0, CUDNN_STATUS_SUCCESS);
    let mut least = [f64::MAX; 2];
    // SAFETY: the library is open already, the symbol has this signature, and each call gets a
    // live descriptor and a local.
    unsafe {
        assert_eq!(cudnnCreateTensorDescriptor(&mut tensor)?, ok);
        let (format, float) = (CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT);
        assert_eq!(
            cudnnSetTensor4dDescriptor(tensor, format, float, 2, 3, 5, 7)?,
            ok
        );
        let library = libloading::Library::new(LIBRARY.load()?.path())?;
        let plain = black_box(*library.get::<Function>("cudnnGetTensorSizeInBytes")?);
        // Short rounds in turn, and the least of each: other load only ever adds time.
        for _ in 0..ROUNDS {
            least[0] = least[0].min(nanoseconds(|| plain(tensor, &mut size) == ok));
            let bound = || cudnnGetTensorSizeInBytes(tensor, &mut size).is_ok_and(|s| s == ok);
            least[1] = least[1].min(nanoseconds(bound));
        }
    }
    println!("{} {}", least[0], least[1]);
    Ok(())
}
