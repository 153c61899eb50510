//! Gets an engine for a recipe: one from earlier, from the cache, by heuristics or by timing.

use std::collections::HashMap;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;

use super::{
    Options, Progress, cache,
    engine::{Engine, Search},
    options::Rules,
    recipe::Recipe,
    tune,
};
use crate::{
    Cudnn, Error, Result,
    checked::{self, BackendHeurMode as Mode},
};

const NVRTC_MAJOR: usize = dnnbind_sys::cuda::CUDA_VERSION as usize / 1000;

pub(super) struct Supplier<'a, 'o> {
    cudnn: &'a Cudnn,
    options: Options<'o>,
    /// The lines of each key that name the GPU and cuDNN.
    platform: String,
    nvrtc_failure: Option<dnnbind_sys::Error>,
    /// Refusals too: a network repeats its layers.
    known: HashMap<String, Result<Engine>>,
    pub operations: usize,
    pub operations_done: usize,
    pub cache_failure: Option<String>,
}

impl<'a, 'o> Supplier<'a, 'o> {
    pub fn new(cudnn: &'a Cudnn, options: Options<'o>) -> Result<Self> {
        let context = cudnn.stream().context();
        let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
        let units = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let (release, cuda) = (checked::get_version()?, checked::get_cudart_version()?);
        // cuDNN compiles kernels with NVRTC, but looks for it in fewer places than our loader.
        // Where it finds none, it just offers fewer engines.
        let nvrtc = (cuda / 1000 == NVRTC_MAJOR).then(|| dnnbind_sys::nvrtc::LIBRARY.load());
        let nvrtc_failure = nvrtc.and_then(Result::err);
        let lack = nvrtc_failure.as_ref().map_or("", |_| ", without nvrtc");
        Ok(Self {
            nvrtc_failure,
            cudnn,
            options,
            platform: format!(
                "gpu {name}, sm {major}.{minor}, {units} units\ncudnn {release} for cuda {cuda}{lack}\n"
            ),
            known: HashMap::new(),
            operations: 0,
            operations_done: 0,
            cache_failure: None,
        })
    }

    pub fn rules(&self) -> Rules {
        self.options.rules
    }

    pub fn engine(&mut self, recipe: &Recipe, step: &str) -> Result<Engine> {
        let key = self.platform.clone() + &key(self.rules(), recipe);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let engine = match self.cached(&key) {
            Some(engine) => Ok(engine),
            None => (self.search(recipe, step)).inspect(|engine| self.store(&key, engine)),
        };
        self.known.insert(key, engine.clone());
        engine
    }

    fn cached(&self, key: &str) -> Option<Engine> {
        let text = cache::load(self.options.cache.as_ref()?, key)?;
        // SAFETY: the sum shows that this is what `store` wrote, for this GPU and cuDNN.
        unsafe { Engine::restore(self.cudnn, &text) }.ok()
    }

    fn store(&mut self, key: &str, engine: &Engine) {
        let Some(folder) = &self.options.cache else {
            return;
        };
        let text = engine.saved().map_err(std::io::Error::other);
        if let Err(cause) = text.and_then(|text| cache::store(folder, key, &text)) {
            let folder = folder.display();
            (self.cache_failure).get_or_insert(format!("cannot store a plan in {folder}: {cause}"));
        }
    }

    fn search(&mut self, recipe: &Recipe, step: &str) -> Result<Engine> {
        let rules = self.rules();
        let mut search = Search::new(self.cudnn, recipe, rules).map_err(|error| match error {
            Error::Cudnn { .. } => Error::NoEngine {
                step: step.into(),
                reason: error.to_string(),
            },
            other => other,
        })?;
        let rounds: &[&[Mode]] = match rules.autotune {
            true => &[&[Mode::A, Mode::B], &[Mode::FALLBACK]],
            false => &[&[Mode::A], &[Mode::FALLBACK]],
        };
        for modes in rounds {
            let mut candidates = search.candidates(modes)?;
            if rules.exhaustive && recipe.is_product() {
                candidates.extend(search.compilable()?);
            }
            if let Some(index) = rules.candidate {
                candidates.drain(..index.min(candidates.len().saturating_sub(1)));
            } else if rules.autotune && candidates.len() > 1 {
                let mut report = |candidates_done, best| {
                    if let Some(report) = &mut self.options.progress {
                        report(Progress {
                            step,
                            operations_done: self.operations_done,
                            operations: self.operations,
                            candidates_done,
                            candidates: candidates.len(),
                            best,
                        });
                    }
                };
                match tune::fastest(self.cudnn, recipe, &mut search, &candidates, &mut report)? {
                    Some(engine) => return Ok(engine),
                    None => continue,
                }
            }
            for config in &candidates {
                if let Some(engine) = search.build(config)? {
                    return Ok(engine);
                }
            }
        }
        if let Some(failure) = &self.nvrtc_failure {
            search.refuse(format!("most engines need NVRTC: {failure}"));
        }
        Err(search.no_engine(step))
    }
}

/// All but the platform that decides which engine is right. It has no empty line.
fn key(rules: Rules, recipe: &Recipe) -> String {
    let search = match (rules.exhaustive, rules.autotune) {
        (true, _) => "exhaustive",
        (_, true) => "autotune",
        _ => "heuristics",
    };
    let limit = (rules.workspace_limit).map_or("any".into(), |bytes| bytes.to_string());
    let candidate = (rules.candidate).map_or(String::new(), |index| format!(" candidate {index}"));
    format!(
        "{search}{candidate}, workspace {limit}, deterministic {}, tensor cores {}\n{recipe}",
        rules.deterministic,
        recipe.may_use_tensor_cores(rules.without_tf32),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Layout, Pass,
        checked::{ConvolutionMode, DataType, PointwiseMode},
        graph::{
            build::program::{Operation, Pointwise, Setting},
            plan::Place,
        },
        safe::window::Window,
    };

    /// Stored caches hold these very words.
    #[test]
    fn keys_of_format_1_stay_as_they_are() {
        let (mut recipe, layout) = (Recipe::default(), Layout::nhwc(&[2, 2, 1, 1]).unwrap());
        let places = [Place::Stored(7), Place::Passing, Place::Stored(3)];
        let [x, sum, y] = places.map(|place| recipe.slot(DataType::HALF, layout, place));
        let convolution = Operation::Convolution {
            pass: Pass::Forward,
            window: Window::default().filled(2),
            mode: ConvolutionMode::CROSS_CORRELATION,
            tensor_cores: true,
        };
        recipe.push(convolution, &[x, x], &[sum]);
        let (mode, setting) = (PointwiseMode::ELU_FWD, Setting::EluAlpha(0.5));
        (recipe.pointwise(Pointwise { mode, setting }, &[sum], y)).unwrap();
        assert_eq!(
            key(Options::new().autotune().workspace_limit(64).rules, &recipe),
            "autotune, workspace 64, deterministic false, tensor cores true\n\
             tensor 0 device CUDNN_DATA_HALF [2, 2, 1, 1] [2, 1, 2, 2]\n\
             tensor 1 virtual CUDNN_DATA_HALF [2, 2, 1, 1] [2, 1, 2, 2]\n\
             tensor 2 device CUDNN_DATA_HALF [2, 2, 1, 1] [2, 1, 2, 2]\n\
             convolution Forward CUDNN_CROSS_CORRELATION [0, 0] [1, 1] [1, 1] [0, 0] -> [1]\n\
             CUDNN_POINTWISE_ELU_FWD 5e-1 [1] -> [2]\n"
        );
    }
}
