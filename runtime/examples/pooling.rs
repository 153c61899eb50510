//! Max pooling forward and backward, timed with events.

use dnnbind::{Cudnn, Layout, Pooling};

fn main() -> dnnbind::Result<()> {
    let cudnn = Cudnn::on_device(0)?;
    let stream = cudnn.stream();

    let pooling = Pooling::max(&[3, 3]).stride(&[1, 1]);
    let input = Layout::nchw(&[2, 2, 10, 10])?;
    let output = pooling.output(&input)?;

    let ramp: Vec<f32> = (0..400u16).map(f32::from).collect();
    let x = stream.clone_htod(&ramp)?;
    let dy = stream.clone_htod(&vec![1.0; output.buffer_len()])?;
    let mut y = stream.alloc_zeros(output.buffer_len())?;
    let mut dx = stream.alloc_zeros(input.buffer_len())?;

    let time = cudnn.time(|| {
        let (x, dy) = (input.read(&x), output.read(&dy));
        cudnn.pooling_forward(&pooling, x, output.write(&mut y))?;
        cudnn.pooling_backward(&pooling, x, output.read(&y), dy, input.write(&mut dx))
    })?;

    let (y, dx) = (stream.clone_dtoh(&y)?, stream.clone_dtoh(&dx)?);
    println!(
        "{:?} became {:?} in {time:?}",
        input.shape(),
        output.shape()
    );
    println!("the first row of y:  {:?}", &y[..8]);
    println!("the third row of dx: {:?}", &dx[20..30]);
    // On a ramp, each window's maximum is its last element.
    assert_eq!(y[..8], ramp[22..30]);
    assert_eq!(dx[20..30], [0., 0., 1., 1., 1., 1., 1., 1., 1., 1.]);
    Ok(())
}
