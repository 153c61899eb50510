//! A kernel compiled by NVRTC, then cuDNN, on one buffer and one stream.

use std::error::Error;

use dnnbind::{
    Activation, Cudnn, Layout,
    cudarc::{
        driver::{LaunchConfig, PushKernelArg},
        nvrtc,
    },
};

const SOURCE: &str = r#"
extern "C" __global__ void scale_and_shift(float *values, int count, float scale, float shift) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < count) values[at] = scale * values[at] + shift;
}"#;

fn main() -> Result<(), Box<dyn Error>> {
    let cudnn = Cudnn::on_device(0)?;
    let stream = cudnn.stream();
    // SAFETY: it only tries to open NVRTC, without which cudarc would panic.
    if !unsafe { nvrtc::sys::is_culib_present() } {
        return Err("NVRTC was not found; put its folder on LD_LIBRARY_PATH or PATH".into());
    }
    let module = stream.context().load_module(nvrtc::compile_ptx(SOURCE)?)?;
    let kernel = module.load_function("scale_and_shift")?;

    let mut values = stream.clone_htod(&[0f32, 1., 2., 3., 4., 5.])?;
    let (count, scale, shift) = (6i32, 2f32, -5f32);
    let mut launch = stream.launch_builder(&kernel);
    launch.arg(&mut values).arg(&count).arg(&scale).arg(&shift);
    // SAFETY: the arguments are the kernel's, and it stays within `count` elements.
    unsafe { launch.launch(LaunchConfig::for_num_elems(6)) }?;

    cudnn.activation_in_place(Activation::Relu, Layout::nchw(&[6])?.write(&mut values))?;

    let result = stream.clone_dtoh(&values)?;
    println!("max(2x - 5, 0) = {result:?}");
    assert_eq!(result, [0., 0., 0., 1., 3., 5.]);
    Ok(())
}
