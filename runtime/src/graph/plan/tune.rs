//! Times engines against each other.

use std::{ffi::c_void, ptr, time::Duration};

use cudarc::driver::{CudaSlice, DevicePtr, sys::CUresult};
use half::{bf16, f16};

use super::{
    Choice,
    engine::{self, Engine, Search},
    recipe::{Place, Recipe, Slot},
};
use crate::{Cudnn, Error, Result, backend::EngineCfg, checked::DataType, graph::run::Recording};

/// Candidates within this factor of the fastest are timed again, in turns.
const CLOSE: f64 = 1.15;
const FINALISTS: usize = 5;
const ROUNDS: usize = 7;
/// About how long each timing runs: events resolve a microsecond or so.
const SPAN: Duration = Duration::from_micros(300);
const MOST_LAUNCHES: u32 = 20;

/// `report` gets how many were tried, and the best time.
pub(super) fn fastest(
    cudnn: &Cudnn,
    recipe: &Recipe,
    search: &mut Search,
    candidates: &[EngineCfg],
    report: &mut dyn FnMut(usize, Option<Duration>),
) -> Result<Option<Engine>> {
    let tensors = recipe.slots.iter().map(|slot| random(cudnn, slot));
    let tensors = tensors.collect::<Result<Vec<_>>>()?;
    let mut leaders: Vec<Trial> = Vec::new();
    for (at, config) in candidates.iter().enumerate() {
        if let Some(engine) = search.build(config)? {
            match Trial::new(cudnn, recipe, &tensors, engine) {
                Err(Error::Driver(error)) if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                    search.refuse("an engine needs more workspace than the GPU has free".into());
                }
                trial => leaders.extend(search.unless_refused(trial)?),
            }
        }
        leaders.sort_by_key(Trial::time);
        let best = leaders.first().map(Trial::time);
        leaders.retain(|trial| best.is_some_and(|best| trial.time() <= best.mul_f64(CLOSE)));
        leaders.truncate(FINALISTS);
        report(at + 1, best);
    }
    // Taking turns, they share any drift of the clock.
    for _ in 0..if leaders.len() > 1 { ROUNDS } else { 0 } {
        leaders
            .iter_mut()
            .try_for_each(|each| each.measure(cudnn))?;
    }
    let winner = leaders.into_iter().min_by_key(Trial::time);
    Ok(winner.map(|mut trial| {
        trial.engine.choice = Choice::Measured(trial.time());
        trial.engine
    }))
}

/// An engine, with its launches recorded so that the host's own time does not count.
///
/// Each method waits for the GPU, so nothing runs when this is dropped.
struct Trial {
    recording: Recording,
    launches: u32,
    times: Vec<Duration>,
    engine: Engine,
    _workspace: CudaSlice<u8>,
}

impl Trial {
    fn new(
        cudnn: &Cudnn,
        recipe: &Recipe,
        tensors: &[Option<CudaSlice<u8>>],
        engine: Engine,
    ) -> Result<Self> {
        let address = |memory: &CudaSlice<u8>| -> *mut c_void {
            ptr::without_provenance_mut(memory.device_ptr(cudnn.stream()).0 as usize)
        };
        // SAFETY: nothing but cuDNN sees it, and that expects no contents.
        let workspace = unsafe { cudnn.stream().alloc(engine.workspace.max(1)) }?;
        let addresses = recipe.slots.iter().zip(tensors);
        let addresses = addresses.map(|(slot, memory)| match &slot.place {
            Place::Constant(number) => Some(ptr::from_ref(number).cast_mut().cast()),
            _ => memory.as_ref().map(address),
        });
        let pack = engine::pack(addresses, address(&workspace))?;
        let record = |launches| {
            // SAFETY: the context is current. The memory fits the recipe, is freed on this same
            // stream, and outlives the recording.
            let launch = |_| unsafe { engine.launch(cudnn, &pack) };
            Recording::of(cudnn, || (0..launches).try_for_each(launch))
        };

        let once = record(1)?;
        replay(cudnn, &once)?;
        let estimate = replay(cudnn, &once)?.max(Duration::from_micros(1));
        let launches = (SPAN.div_duration_f32(estimate) as u32).clamp(1, MOST_LAUNCHES);
        let (recording, time) = match launches {
            1 => (once, estimate),
            _ => {
                let many = record(launches)?;
                replay(cudnn, &many)?;
                let time = replay(cudnn, &many)?;
                (many, time / launches)
            }
        };
        Ok(Self {
            recording,
            launches,
            times: vec![time],
            engine,
            _workspace: workspace,
        })
    }

    fn measure(&mut self, cudnn: &Cudnn) -> Result<()> {
        (self.times).push(replay(cudnn, &self.recording)? / self.launches);
        self.times.sort();
        Ok(())
    }

    /// The median.
    fn time(&self) -> Duration {
        self.times[self.times.len() / 2]
    }
}

fn replay(cudnn: &Cudnn, recording: &Recording) -> Result<Duration> {
    // The progress callback could have begun a capture.
    cudnn.bind_uncaptured()?;
    // SAFETY: a trial keeps all that its recording uses, and `time` waits for the work.
    cudnn.time(|| unsafe { recording.launch(cudnn) })
}

/// Values between -1 and 1: on zeros a GPU draws less power, and runs faster than it really will.
fn random(cudnn: &Cudnn, slot: &Slot) -> Result<Option<CudaSlice<u8>>> {
    const PERIOD: u32 = 1 << 14;
    if !matches!(slot.place, Place::Stored(_)) {
        return Ok(None);
    }
    let (mut pattern, mut state) = (Vec::new(), 1u32);
    for _ in 0..PERIOD {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let value = state as i32 as f32 / i32::MAX as f32;
        match slot.data {
            DataType::HALF => pattern.extend(f16::from_f32(value).to_le_bytes()),
            DataType::BFLOAT16 => pattern.extend(bf16::from_f32(value).to_le_bytes()),
            _ => pattern.extend(value.to_le_bytes()),
        }
    }
    let (stream, bytes) = (cudnn.stream(), slot.layout.bytes(slot.data));
    let mut memory = stream.alloc_zeros::<u8>(bytes)?;
    let mut filled = pattern.len().min(bytes);
    stream.memcpy_htod(&pattern[..filled], &mut memory.slice_mut(..filled))?;
    while filled < bytes {
        let more = filled.min(bytes - filled);
        let (front, mut back) = memory.split_at_mut(filled);
        stream.memcpy_dtod(&front.slice(..more), &mut back.slice_mut(..more))?;
        filled += more;
    }
    Ok(Some(memory))
}
