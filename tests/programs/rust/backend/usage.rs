//! What a user of the typed descriptors relies on: lifetimes, threads, stored plans and errors.

use dnnbind::{
    Error, Result,
    backend::*,
    checked::{self, *},
    sys::{Version, cudnn as sys},
};

fn tensor(id: i64, shape: [i64; 4]) -> Result<Tensor> {
    let [_, c, h, w] = shape;
    let builder = Tensor::builder()?
        .dimensions(&shape)?
        .strides(&[c * h * w, 1, c * w, c])?
        .data_type(DataType::HALF)?
        .byte_alignment(16)?
        .unique_id(id)?;
    // SAFETY: here and below, the attributes are those that the manual asks for.
    unsafe { builder.finalize() }
}

fn device() -> Result<DeviceProp> {
    let builder = DeviceProp::builder()?.json_representation(include_str!("device.json"))?;
    // SAFETY: as above.
    unsafe { builder.finalize() }
}

/// Every descriptor on the way is dropped here.
fn configs() -> Result<Vec<EngineCfg>> {
    let convolution = Convolution::builder()?
        .comp_type(DataType::FLOAT)?
        .conv_mode(ConvolutionMode::CROSS_CORRELATION)?
        .spatial_dims(2)?
        .dilations(&[1, 1])?
        .filter_strides(&[1, 1])?
        .pre_paddings(&[0, 0])?
        .post_paddings(&[0, 0])?;
    // SAFETY: as above.
    unsafe {
        let forward = OperationConvolutionForward::builder()?
            .x(&tensor(1, [4, 64, 8, 8])?)?
            .w(&tensor(2, [64, 64, 1, 1])?)?
            .y(&tensor(3, [4, 64, 8, 8])?)?
            .conv_desc(&convolution.finalize()?)?
            .alpha(1.0)?
            .beta(0.0)?
            .finalize()?;
        let graph = OperationGraph::builder()?
            .ops(&[forward.into()])?
            .finalize()?;
        let heuristics = EngineHeur::builder()?
            .operation_graph(&graph)?
            .deviceprop(&device()?)?
            .mode(BackendHeurMode::A)?;
        heuristics.finalize()?.results()
    }
}

fn plan(config: &EngineCfg) -> Result<ExecutionPlan> {
    let builder = ExecutionPlan::builder()?
        .engine_config(config)?
        .deviceprop(&device()?)?;
    // SAFETY: as above.
    unsafe { builder.finalize() }
}

fn knobs(config: &EngineCfg) -> Result<Vec<(BackendKnobType, i64)>> {
    let choices = config.knob_choices()?.into_iter();
    let knobs = choices.map(|choice| Ok((choice.knob_type()?, choice.knob_value()?)));
    let mut knobs = knobs.collect::<Result<Vec<_>>>()?;
    knobs.sort();
    Ok(knobs)
}

fn descriptors_outlive_their_parents_on_any_thread() -> Result<()> {
    let configs = configs()?;
    assert!(configs.len() > 1);
    let plan = plan(&configs[0])?;
    let expected = (plan.json_representation()?, knobs(&configs[0])?);
    assert!(!expected.1.is_empty());
    drop(configs);
    let read = |plan: ExecutionPlan| {
        std::thread::spawn(move || {
            Ok((plan.json_representation()?, knobs(&plan.engine_config()?)?))
        })
    };
    let threads: Vec<_> = vec![plan; 4].into_iter().map(read).collect();
    for thread in threads {
        let found: Result<_> = thread.join().unwrap();
        assert_eq!(found?, expected);
    }
    Ok(())
}

fn a_config_is_rebuilt_from_its_engine_and_knobs() -> Result<()> {
    let config = configs()?.remove(0);
    let choices = config.knob_choices()?;
    let builder = EngineCfg::builder()?
        .engine(&config.engine()?)?
        .knob_choices(&Vec::from_iter(&choices))?;
    // SAFETY: as above.
    let rebuilt = unsafe { builder.finalize() }?;
    assert_eq!(knobs(&rebuilt)?, knobs(&config)?);
    Ok(())
}

fn a_plan_comes_back_from_its_text() -> Result<()> {
    let first = plan(&configs()?[0])?;
    let builder = ExecutionPlan::builder()?
        .deviceprop(&device()?)?
        .json_representation(&first.json_representation()?)?;
    // SAFETY: cuDNN wrote the text.
    let second = unsafe { builder.finalize() }?;
    assert_eq!(
        knobs(&second.engine_config()?)?,
        knobs(&first.engine_config()?)?
    );
    assert_eq!(second.workspace_size()?, first.workspace_size()?);
    Ok(())
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn errors_name_the_attribute() -> Result<()> {
    let start = Tensor::builder;
    refused(
        start()?.dimensions(&[1; 9]),
        "TENSOR_DIMENSIONS has 9 elements, and may have at most 8",
    );
    refused(start()?.strides(&[]), "TENSOR_STRIDES has 0 elements");
    let unknown = DataType::from_raw(sys::cudnnDataType_t(999));
    refused(
        start()?.data_type(unknown),
        "TENSOR_DATA_TYPE is not among the constants",
    );
    refused(
        DeviceProp::builder()?.json_representation("{\0}"),
        "JSON_REPRESENTATION has a NUL",
    );
    refused(
        ExecutionPlan::builder()?.computed_intermediate_uids(&[1]),
        "NOT_SUPPORTED: CUDNN_ATTR_EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS",
    );
    // SAFETY: cuDNN checks a tensor's attributes.
    refused(
        unsafe { start()?.finalize() },
        "CUDNN_BACKEND_TENSOR_DESCRIPTOR",
    );

    let signal = OperationSignal::builder()?
        .mode(SignalMode::SET)?
        .value(1)?;
    // SAFETY: the input and output are optional.
    let signal = unsafe { signal.flagdesc(&tensor(1, [1; 4])?)?.finalize() }?;
    assert_eq!(signal.flagdesc()?.unique_id()?, 1);
    refused(signal.xdesc(), "SIGNAL_XDESC is not set");
    Ok(())
}

fn what_is_too_new_says_which_version_it_needs() -> Result<()> {
    let loaded = sys::LIBRARY.load()?.version().unwrap();
    let x = tensor(1, [1; 4])?;
    for (result, what, minor) in [
        (
            OperationSlice::builder().map(drop),
            "CUDNN_BACKEND_OPERATION_SLICE_DESCRIPTOR",
            22,
        ),
        (
            Engine::builder()?.shared_memory_limit(0).map(drop),
            "CUDNN_ATTR_ENGINE_SHARED_MEMORY_LIMIT",
            28,
        ),
        (
            x.ragged_offset_multiplier().map(drop),
            "CUDNN_ATTR_TENSOR_RAGGED_OFFSET_MULTIPLIER",
            24,
        ),
        (
            OperationReduction::builder()?.xdesc(&[&x, &x]).map(drop),
            "CUDNN_ATTR_OPERATION_REDUCTION_XDESC with several elements",
            29,
        ),
    ] {
        if loaded >= Version::new(9, minor, 0) {
            result?;
            continue;
        }
        assert!(matches!(result, Err(Error::NeedsVersion { .. })));
        refused(
            result,
            &format!("{what} needs cuDNN 9.{minor}.0 or later, found {loaded}"),
        );
    }
    Ok(())
}

fn an_untyped_attribute_is_reached_raw() -> Result<()> {
    let graph = configs()?[0].engine()?.operation_graph()?;
    let mut other = graph.as_raw();
    // SAFETY: the attribute takes one finalized graph.
    let is_same = unsafe {
        checked::backend_get_attribute(
            graph.as_checked(),
            BackendAttributeName::from_raw(sys::CUDNN_ATTR_OPERATIONGRAPH_IS_SAME_TOPOLOGY),
            BackendAttributeType::BACKEND_DESCRIPTOR,
            1,
            (&raw mut other).cast(),
        )
    }?;
    assert_eq!(is_same, 1);
    Ok(())
}

fn main() -> Result<()> {
    descriptors_outlive_their_parents_on_any_thread()?;
    a_config_is_rebuilt_from_its_engine_and_knobs()?;
    errors_name_the_attribute()?;
    what_is_too_new_says_which_version_it_needs()?;
    an_untyped_attribute_is_reached_raw()?;
    a_plan_comes_back_from_its_text()
}
