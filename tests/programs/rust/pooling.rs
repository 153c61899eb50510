//! Max pooling of 2x2x10x10 with a 3x3 window on the GPU, compared with the CPU.

#![allow(deprecated, reason = "the classic pooling API is what is tested")]

use std::{ffi::c_void, ptr};

use dnnbind_sys::{Error, cudart::*, cudnn::*};

fn main() -> Result<(), Error> {
    // All different and in no order, so that a wrong window gives a wrong maximum.
    let input: Vec<f32> = (0..400).map(|at| (at * 173 % 401 - 200) as f32).collect();
    let output = pool(&input)?;

    let matching = output.iter().enumerate().filter(|&(at, found)| {
        let corner = at / 64 * 100 + at / 8 % 8 * 10 + at % 8;
        let window = (0..9).map(|cell| input[corner + cell / 3 * 10 + cell % 3]);
        *found == window.fold(f32::MIN, f32::max)
    });
    let matching = matching.count();
    // SAFETY: it takes no arguments.
    let version = unsafe { cudnnGetVersion()? };
    println!("cuDNN {version}: {matching} of 256 results match");
    assert_eq!(matching, 256);
    Ok(())
}

fn pool(input: &[f32]) -> Result<[f32; 256], Error> {
    let dnn = |status| assert_eq!(status, CUDNN_STATUS_SUCCESS);
    let cuda = |status| assert_eq!(status, cudaSuccess);
    let mut output = [f32::NAN; 256];
    let (x_bytes, y_bytes) = (size_of_val(input), size_of_val(&output));
    let scale = |factor: &'static f32| ptr::from_ref(factor).cast::<c_void>();

    // SAFETY: the descriptors describe 400 and 256 floats, which is what the buffers on both sides
    // hold, and every object is used between its creation and destruction.
    unsafe {
        let (mut handle, mut stream) = (ptr::null_mut(), ptr::null_mut());
        dnn(cudnnCreate(&mut handle)?);
        cuda(cudaStreamCreate(&mut stream)?);
        dnn(cudnnSetStream(handle, stream)?);

        let mut pooling = ptr::null_mut();
        dnn(cudnnCreatePoolingDescriptor(&mut pooling)?);
        let (mode, nan) = (CUDNN_POOLING_MAX, CUDNN_NOT_PROPAGATE_NAN);
        dnn(cudnnSetPooling2dDescriptor(
            pooling, mode, nan, 3, 3, 0, 0, 1, 1,
        )?);
        let [mut x_desc, mut y_desc] = [ptr::null_mut(); 2];
        for (desc, side) in [(&mut x_desc, 10), (&mut y_desc, 8)] {
            dnn(cudnnCreateTensorDescriptor(desc)?);
            let (format, float) = (CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT);
            dnn(cudnnSetTensor4dDescriptor(
                *desc, format, float, 2, 2, side, side,
            )?);
        }

        let [mut x, mut y] = [ptr::null_mut(); 2];
        cuda(cudaMalloc(&mut x, x_bytes)?);
        cuda(cudaMalloc(&mut y, y_bytes)?);
        cuda(cudaMemcpy(
            x,
            input.as_ptr().cast(),
            x_bytes,
            cudaMemcpyHostToDevice,
        )?);
        dnn(cudnnPoolingForward(
            handle,
            pooling,
            scale(&1.0),
            x_desc,
            x,
            scale(&0.0),
            y_desc,
            y,
        )?);
        cuda(cudaMemcpy(
            output.as_mut_ptr().cast(),
            y,
            y_bytes,
            cudaMemcpyDeviceToHost,
        )?);

        for (buffer, desc) in [(x, x_desc), (y, y_desc)] {
            cuda(cudaFree(buffer)?);
            dnn(cudnnDestroyTensorDescriptor(desc)?);
        }
        dnn(cudnnDestroyPoolingDescriptor(pooling)?);
        dnn(cudnnDestroy(handle)?);
        cuda(cudaStreamDestroy(stream)?);
    }
    Ok(output)
}
