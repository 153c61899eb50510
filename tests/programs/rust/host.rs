//! Calls the real libraries in ways that need no GPU.

#![allow(
    deprecated,
    reason = "the activation descriptor is what takes a double"
)]

use std::{ffi::CStr, ptr};

use dnnbind_sys::{Error, cudnn::*, nvrtc};

fn main() -> Result<(), Error> {
    let ok = |status| assert_eq!(status, CUDNN_STATUS_SUCCESS);
    // SAFETY: each pointer is to a live local of the type that C declares, each descriptor is used
    // between its creation and destruction, and error strings are static.
    unsafe {
        println!("version {}", cudnnGetVersion()?);
        let text = CStr::from_ptr(cudnnGetErrorString(CUDNN_STATUS_BAD_PARAM)?);
        println!("error {}", text.to_string_lossy());

        let mut tensor = ptr::null_mut();
        ok(cudnnCreateTensorDescriptor(&mut tensor)?);
        ok(cudnnSetTensor4dDescriptor(
            tensor,
            CUDNN_TENSOR_NHWC,
            CUDNN_DATA_DOUBLE,
            2,
            3,
            5,
            7,
        )?);
        let mut data_type = cudnnDataType_t::default();
        let mut numbers = [0; 8];
        let [n, c, h, w, sn, sc, sh, sw] = &mut numbers;
        ok(cudnnGetTensor4dDescriptor(
            tensor,
            &mut data_type,
            n,
            c,
            h,
            w,
            sn,
            sc,
            sh,
            sw,
        )?);
        let mut bytes = usize::MAX;
        ok(cudnnGetTensorSizeInBytes(tensor, &mut bytes)?);
        ok(cudnnDestroyTensorDescriptor(tensor)?);
        let numbers = numbers.map(|number| number.to_string()).join(" ");
        println!("tensor {} {numbers} {bytes}", data_type.0);

        let mut activation = ptr::null_mut();
        ok(cudnnCreateActivationDescriptor(&mut activation)?);
        let (mut mode, mut nan) = (CUDNN_ACTIVATION_CLIPPED_RELU, CUDNN_PROPAGATE_NAN);
        ok(cudnnSetActivationDescriptor(activation, mode, nan, 6.5)?);
        let mut ceiling = 0.0;
        ok(cudnnGetActivationDescriptor(
            activation,
            &mut mode,
            &mut nan,
            &mut ceiling,
        )?);
        ok(cudnnDestroyActivationDescriptor(activation)?);
        println!("ceiling {ceiling:.1}");

        let (mut major, mut minor) = (0, 0);
        assert_eq!(
            nvrtc::nvrtcVersion(&mut major, &mut minor)?,
            nvrtc::NVRTC_SUCCESS
        );
        println!("nvrtc {major}.{minor}");
    }
    Ok(())
}
