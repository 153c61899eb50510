//! Tells which cuDNN a program built with dnnbind loads here, and what is wrong if none.

use std::{
    env,
    error::Error,
    ffi::CStr,
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use dnnbind::{
    checked,
    sys::{cuda, cudnn},
};

const USAGE: &str = "\
usage: dnnbind-doctor [FOLDER]

Loads cuDNN as any program built with dnnbind would, or only from FOLDER, and prints the
versions and files in use, the GPUs, and what is wrong.
It exits with 1 if cuDNN, or a library that cuDNN needs, cannot be loaded.";

/// A closed pipe is no reason to panic, or to change the verdict.
fn say(label: &str, text: impl Display) {
    let text = text.to_string().replace('\n', &format!("\n{:9}", ""));
    let _ = writeln!(io::stdout(), "{label:<8} {text}");
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let is_option = |text: &std::ffi::OsString| text.as_encoded_bytes().starts_with(b"-");
    if arguments
        .iter()
        .any(|text| text == "--help" || text == "-h")
    {
        let _ = writeln!(io::stdout(), "{USAGE}");
        return ExitCode::SUCCESS;
    }
    if arguments.len() > 1 || arguments.iter().any(is_option) {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    }

    let library = describe_cudnn(arguments.first());
    if let Err(error) = &library {
        say("problem", error);
    }
    if let Err(error) = describe_gpus(library.as_ref().ok().copied()) {
        say("problem", error);
    }
    match library {
        Ok(_) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

/// Returns the version of CUDA that this cuDNN is built for.
fn describe_cudnn(folder: Option<&std::ffi::OsString>) -> dnnbind::Result<usize> {
    let loaded = match folder {
        Some(folder) => cudnn::LIBRARY.load_from(folder)?,
        None => cudnn::LIBRARY.load()?,
    };
    let cuda = checked::get_cudart_version()?;
    let version = loaded.version().map(|version| version.to_string());
    let version = version.unwrap_or_default();
    say(
        "cuDNN",
        format!("{version}, built for CUDA {}", dotted(cuda)),
    );
    say("found", loaded.origin());
    for path in [loaded.path()].into_iter().chain(loaded.siblings()) {
        say("file", path.display());
    }
    for refusal in loaded.passed_over() {
        say("skipped", refusal);
    }
    for path in loaded.load_companions()? {
        say("needs", path.display());
    }
    Ok(cuda)
}

fn dotted(cuda: usize) -> String {
    format!("{}.{}", cuda / 1000, cuda % 1000 / 10)
}

fn describe_gpus(cudnn_needs: Option<usize>) -> Result<(), Box<dyn Error>> {
    let check = |status: cuda::CUresult| match status {
        cuda::CUDA_SUCCESS => Ok(()),
        _ => Err(format!(
            "the driver fails with {status}; see what `nvidia-smi` says"
        )),
    };
    let path = cuda::LIBRARY.load()?.path().display();
    let (mut version, mut count) = (0, 0);
    // SAFETY: it stores one integer.
    check(unsafe { cuda::cuDriverGetVersion(&mut version) }?)?;
    let version = usize::try_from(version)?;
    say("driver", format!("CUDA {}, {path}", dotted(version)));
    // SAFETY: the first takes no pointer, and the second stores one integer.
    unsafe {
        check(cuda::cuInit(0)?)?;
        check(cuda::cuDeviceGetCount(&mut count)?)?;
    }
    for ordinal in 0..count {
        let (mut device, mut name, mut bytes) = (0, [0u8; 256], 0);
        let (mut major, mut minor) = (0, 0);
        // SAFETY: each call stores one value in a local, or fewer bytes than `name` has.
        unsafe {
            check(cuda::cuDeviceGet(&mut device, ordinal)?)?;
            check(cuda::cuDeviceGetName(
                name.as_mut_ptr().cast(),
                255,
                device,
            )?)?;
            check(cuda::cuDeviceTotalMem(&mut bytes, device)?)?;
            for (value, attribute) in [
                (
                    &mut major,
                    cuda::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                ),
                (
                    &mut minor,
                    cuda::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                ),
            ] {
                check(cuda::cuDeviceGetAttribute(value, attribute, device)?)?;
            }
        }
        let (name, memory) = (CStr::from_bytes_until_nul(&name)?, bytes >> 20);
        say(
            &format!("GPU {ordinal}"),
            format!(
                "{}, compute capability {major}.{minor}, {memory} MiB",
                name.to_string_lossy()
            ),
        );
    }
    let Some(needed) = cudnn_needs else {
        return Ok(());
    };
    if needed / 1000 > version / 1000 {
        let (needed, has) = (needed / 1000, version / 1000);
        return Err(format!(
            "this cuDNN is for CUDA {needed}. Upgrade the driver, or install cuDNN for CUDA {has}."
        )
        .into());
    }
    // SAFETY: the handle is dropped at once, in the default context that it is created in.
    drop(unsafe { checked::create() }?);
    say("handle", "cudnnCreate works");
    Ok(())
}
