//! Runs the `edges` example on a picture whose edges are known.

use std::{
    env, fs,
    io::Cursor,
    process::{self, Command},
};

use crate::Outcome;

const WIDTH: usize = 37;
const HEIGHT: usize = 23;

pub fn check(example: &str) -> Outcome {
    let is_inside = |x: usize, y: usize| (9..25).contains(&x) && (6..15).contains(&y);
    let pixels = (0..WIDTH * HEIGHT).map(|at| is_inside(at % WIDTH, at / WIDTH));
    let pixels: Vec<_> = pixels
        .flat_map(|inside| [if inside { 230 } else { 90 }; 3])
        .collect();
    let [from, to] =
        ["in", "out"].map(|end| env::temp_dir().join(format!("edges-{}-{end}.png", process::id())));
    let mut encoder = png::Encoder::new(fs::File::create(&from)?, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&pixels)?;

    let status = Command::new(example).args([&from, &to]).status()?;
    fs::remove_file(from)?;
    if !status.success() {
        return Err(format!("{example} failed ({status})").into());
    }
    let bytes = fs::read(&to)?;
    fs::remove_file(to)?;
    let mut found = vec![0; WIDTH * HEIGHT];
    png::Decoder::new(Cursor::new(bytes))
        .read_info()?
        .next_frame(&mut found)?;

    for (at, value) in found.iter().enumerate() {
        let (x, y) = (at % WIDTH, at / WIDTH);
        let mut around = (0..9).map(|cell| {
            is_inside(
                (x + cell % 3).saturating_sub(1),
                (y + cell / 3).saturating_sub(1),
            )
        });
        let is_edge = around.any(|inside| inside != is_inside(x, y));
        if is_edge != (*value > 8) {
            return Err(format!("the pixel at {x}, {y} is {value}").into());
        }
    }
    Ok(())
}
