//! Asks cuDNN which engines can compute a recipe, and builds them.

use std::ffi::c_void;

use super::{
    Choice, descriptors,
    options::Rules,
    recipe::{Recipe, uid},
};
use crate::{
    Cudnn, Error, Result,
    backend::{
        self, EngineCfg, EngineHeur, ExecutionPlan, KnobChoice, OperationGraph, VariantPack,
    },
    checked::{
        self, BackendHeurMode, BackendKnobType as Knob, BackendNumericalNote as Note, Status,
    },
};

/// A kernel, or a few, ready to launch.
#[derive(Clone, Debug)]
pub(crate) struct Engine {
    plan: ExecutionPlan,
    pub workspace: usize,
    pub choice: Choice,
}

impl Engine {
    /// # Safety
    /// `text` must be what [`Self::saved`] gave, under this release of cuDNN on this kind of GPU.
    pub(super) unsafe fn restore(cudnn: &Cudnn, text: &str) -> Result<Self> {
        // SAFETY: the handle's context is current, and a plan only reads it while it is finalized.
        let builder = unsafe { ExecutionPlan::builder()?.handle(cudnn.handle()?) }?;
        // SAFETY: as the caller promises.
        let plan = unsafe { builder.json_representation(text)?.finalize() }?;
        Self::new(plan, Choice::Cache)
    }

    fn new(plan: ExecutionPlan, choice: Choice) -> Result<Self> {
        let workspace = usize::try_from(plan.workspace_size()?).unwrap_or(usize::MAX);
        Ok(Self {
            plan,
            workspace,
            choice,
        })
    }

    pub(super) fn saved(&self) -> Result<String> {
        self.plan.json_representation()
    }

    /// # Safety
    /// The context of `cudnn` must be current and be that of the engine. `pack` must be made for the
    /// engine's recipe, of memory that stays until the work has finished.
    pub unsafe fn launch(&self, cudnn: &Cudnn, pack: &VariantPack) -> Result<()> {
        // SAFETY: as the caller promises. A `Plan` is not `Sync`, so no other thread uses these.
        unsafe {
            checked::backend_execute(&cudnn.handle, self.plan.as_checked(), pack.as_checked())
        }
    }
}

/// Gives each slot of a recipe that has an address its own.
pub(crate) fn pack(
    addresses: impl Iterator<Item = Option<*mut c_void>>,
    workspace: *mut c_void,
) -> Result<VariantPack> {
    let known = addresses.enumerate();
    let (uids, addresses): (Vec<_>, Vec<_>) =
        (known.filter_map(|(at, address)| Some((uid(at), address?)))).unzip();
    let builder = VariantPack::builder()?.unique_ids(&uids)?;
    // SAFETY: the lists have one length, and nothing follows the addresses until a launch.
    unsafe { (builder.data_pointers(&addresses)?.workspace(workspace)?).finalize() }
}

/// The search for one recipe's engines.
pub(super) struct Search<'a> {
    cudnn: &'a Cudnn,
    graph: OperationGraph,
    rules: Rules,
    tensor_cores: bool,
    /// The engines and knobs that were offered so far.
    seen: Vec<(i64, Vec<(Knob, i64)>)>,
    /// Why candidates were passed over, each reason once.
    refusals: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(cudnn: &'a Cudnn, recipe: &Recipe, rules: Rules) -> Result<Self> {
        let builder = OperationGraph::builder()?.ops(&descriptors::operations(recipe)?)?;
        // SAFETY: the handle outlives the search, after which nothing reads it through the graph.
        // The operations come from one recipe.
        let graph = unsafe { builder.handle(cudnn.handle()?)?.finalize() }?;
        Ok(Self {
            cudnn,
            graph,
            rules,
            tensor_cores: recipe.may_use_tensor_cores(rules.without_tf32),
            seen: Vec::new(),
            refusals: Vec::new(),
        })
    }

    /// What these heuristics offer that is new and within the rules, the most promising first.
    pub fn candidates(&mut self, modes: &[BackendHeurMode]) -> Result<Vec<EngineCfg>> {
        let mut candidates = Vec::new();
        for mode in modes {
            self.cudnn.bind()?;
            let builder = EngineHeur::builder()?.operation_graph(&self.graph)?;
            // SAFETY: the graph is finalized and ours, and its handle's context is current.
            let heuristics = unsafe { builder.mode(*mode)?.finalize() };
            let offered = self.unless_refused(heuristics.and_then(|each| each.results()))?;
            for config in offered.unwrap_or_default() {
                if self.admits(&config)? {
                    candidates.push(config);
                }
            }
        }
        Ok(candidates)
    }

    /// Each kernel of the engines that compile theirs, with the other knobs at rest.
    pub fn compilable(&mut self) -> Result<Vec<EngineCfg>> {
        let mut candidates = Vec::new();
        for index in 0..self.graph.engine_global_count()? {
            // Most engines are for other graphs, which is nothing to report.
            for config in kernels(&self.graph, index).unwrap_or_default() {
                if self.admits(&config)? {
                    candidates.push(config);
                }
            }
        }
        Ok(candidates)
    }

    fn admits(&mut self, config: &EngineCfg) -> Result<bool> {
        let (engine, mut knobs) = (config.engine()?, Vec::new());
        for knob in config.knob_choices()? {
            knobs.push((knob.knob_type()?, knob.knob_value()?));
        }
        let identity = (engine.global_index()?, knobs);
        if self.seen.contains(&identity) {
            return Ok(false);
        }
        self.seen.push(identity);
        let bans = [
            (Note::DOWN_CONVERT_INPUTS, true, "narrows its inputs"),
            (Note::TENSOR_CORE, !self.tensor_cores, "uses tensor cores"),
            (
                Note::NONDETERMINISTIC,
                self.rules.deterministic,
                "is not deterministic",
            ),
        ];
        let notes = engine.numerical_note()?;
        let ban = (bans.iter()).find(|(note, applies, _)| *applies && notes.contains(note));
        if let Some((.., fault)) = ban {
            self.refuse(format!("an engine {fault}, which is ruled out"));
        }
        Ok(ban.is_none())
    }

    /// Nothing if it turns out not to fit.
    pub fn build(&mut self, config: &EngineCfg) -> Result<Option<Engine>> {
        let builder = ExecutionPlan::builder()?.engine_config(config)?;
        // SAFETY: the configuration is cuDNN's own. The handle's context is current, and a plan
        // only reads it while it is finalized.
        let plan = unsafe { builder.handle(self.cudnn.handle()?)?.finalize() };
        let Some(plan) = self.unless_refused(plan)? else {
            return Ok(None);
        };
        let engine = Engine::new(plan, Choice::Heuristics)?;
        let (needed, limit) = (engine.workspace, self.rules.workspace_limit);
        if let Some(limit) = limit.filter(|limit| needed > *limit) {
            self.refuse(format!(
                "an engine needs {needed} bytes of workspace, and the limit is {limit}"
            ));
            return Ok(None);
        }
        Ok(Some(engine))
    }

    /// cuDNN says in many ways that an engine does not fit.
    pub fn unless_refused<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error @ Error::Cudnn { status, .. }) if status != Status::NOT_INITIALIZED => {
                self.refuse(error.to_string());
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub fn refuse(&mut self, reason: String) {
        if !self.refusals.contains(&reason) {
            self.refusals.push(reason);
        }
    }

    pub fn no_engine(self, step: &str) -> Error {
        let last: Vec<_> = self.refusals.into_iter().rev().take(3).collect();
        let reason = match last.is_empty() {
            true => "cuDNN offers none; try another layout or element type".into(),
            false => last.join("; "),
        };
        let step = step.into();
        Error::NoEngine { step, reason }
    }
}

fn kernels(graph: &OperationGraph, index: i64) -> Result<Vec<EngineCfg>> {
    let builder = backend::Engine::builder()?.operation_graph(graph)?;
    // SAFETY: the graph is finalized and ours, and has an engine of this index.
    let engine = unsafe { builder.global_index(index)?.finalize() }?;
    let choose = |knob, value| {
        let builder = KnobChoice::builder()?.knob_type(knob)?.knob_value(value)?;
        // SAFETY: it has both of its attributes.
        unsafe { builder.finalize() }
    };
    let (mut kernels, mut resting) = (0..0, Vec::new());
    for knob in engine.knob_info()? {
        let (least, most) = (knob.minimum_value()?, knob.maximum_value()?);
        match knob.r#type()? {
            Knob::KERNEL_CFG => kernels = least.max(0)..most + 1,
            Knob::SPLIT_K_SLC => resting.push(choose(Knob::SPLIT_K_SLC, 1)?),
            other => resting.push(choose(other, least)?),
        }
    }
    let configure = |kernel| {
        let kernel = choose(Knob::KERNEL_CFG, kernel)?;
        let knobs: Vec<_> = resting.iter().chain([&kernel]).collect();
        let builder = EngineCfg::builder()?.engine(&engine)?;
        // SAFETY: each of the engine's knobs has a value in its range.
        unsafe { builder.knob_choices(&knobs)?.finalize() }
    };
    Ok(kernels
        .filter_map(|kernel| configure(kernel).ok())
        .collect())
}
