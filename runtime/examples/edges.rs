//! Finds the edges in a picture: `cargo run --example edges -- IN.png OUT.png`.

use std::{env, error::Error, fs::File, io::BufReader};

use dnnbind::{Activation, Convolution, Cudnn, Layout, Reduction};

/// The horizontal and the vertical Sobel filter.
const SOBEL: [[f32; 9]; 2] = [
    [-1., 0., 1., -2., 0., 2., -1., 0., 1.],
    [-1., -2., -1., 0., 0., 0., 1., 2., 1.],
];

struct Picture {
    width: usize,
    height: usize,
    /// The values of a pixel lie together, as in NHWC.
    channels: usize,
    values: Vec<u8>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [from, to] = &arguments[..] else {
        return Err("usage: edges IN.png OUT.png".into());
    };
    let picture = read(from).map_err(|error| format!("cannot read {from}: {error}"))?;
    let edges = find_edges(&picture)?;
    write(to, &edges).map_err(|error| format!("cannot write {to}: {error}").into())
}

fn find_edges(picture: &Picture) -> dnnbind::Result<Picture> {
    let cudnn = Cudnn::on_device(0)?;
    let stream = cudnn.stream();
    let (width, height, channels) = (picture.width, picture.height, picture.channels);

    // Repeating the border keeps the picture's own frame from counting as an edge.
    let mut framed = Vec::new();
    for row in [0].into_iter().chain(0..height).chain([height - 1]) {
        for column in [0].into_iter().chain(0..width).chain([width - 1]) {
            let pixel = &picture.values[(row * width + column) * channels..][..channels];
            framed.extend(pixel.iter().map(|value| f32::from(*value) / 255.0));
        }
    }
    // The filters average the colours, and ignore alpha.
    let colours = if channels < 3 { 1 } else { 3 };
    let share = |channel| f32::from(channel < colours) / colours as f32;
    let weights = SOBEL.as_flattened().iter();
    let weights = weights.flat_map(|tap| (0..channels).map(move |channel| tap * share(channel)));

    let convolution = Convolution::new();
    let image = Layout::nhwc(&[1, channels, height + 2, width + 2])?;
    let filter = Layout::nhwc(&[2, channels, 3, 3])?;
    let slopes = convolution.output(&image, &filter)?;
    let grey = Layout::nhwc(&[1, 1, height, width])?;

    let x = stream.clone_htod(&framed)?;
    let w = stream.clone_htod(&weights.collect::<Vec<_>>())?;
    let mut y = stream.alloc_zeros(slopes.buffer_len())?;
    let mut edges = stream.alloc_zeros(grey.buffer_len())?;
    let time = cudnn.time(|| {
        let (x, w) = (image.read(&x), filter.read(&w));
        cudnn.convolution_forward(&convolution, x, w, slopes.write(&mut y))?;
        cudnn.reduce(Reduction::Norm2, slopes.read(&y), grey.write(&mut edges))?;
        cudnn.activation_in_place(Activation::Tanh, grey.write(&mut edges).blend(255.0, 0.0))
    })?;
    println!("{width} x {height} pixels in {time:?}, start-up included");

    let values = stream.clone_dtoh(&edges)?.into_iter();
    Ok(Picture {
        width,
        height,
        channels: 1,
        values: values.map(|value| value as u8).collect(),
    })
}

fn read(path: &str) -> Result<Picture, Box<dyn Error>> {
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut values = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    let frame = reader.next_frame(&mut values)?;
    Ok(Picture {
        width: frame.width as usize,
        height: frame.height as usize,
        channels: frame.color_type.samples(),
        values,
    })
}

fn write(path: &str, grey: &Picture) -> Result<(), Box<dyn Error>> {
    let encoder = png::Encoder::new(File::create(path)?, grey.width as u32, grey.height as u32);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&grey.values)?;
    Ok(writer.finish()?)
}
