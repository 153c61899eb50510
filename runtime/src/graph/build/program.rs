//! A computation as it was written: values, and the operations between them.

use std::{fmt, panic::Location};

use crate::{
    Layout, Pass, Pooling,
    checked::{BackendNormMode, ConvolutionMode, DataType, PointwiseMode, ReduceTensorOp},
    safe::{element, window::Window},
};

/// The most blocks along two of a CUDA grid's dimensions. cuDNN's compiled kernels put their batch
/// and their columns there, and fail at the launch if there are more.
pub(crate) const GRID: usize = 65_535;

/// A position in [`Program::values`].
pub(crate) type ValueId = usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub values: Vec<Value>,
    /// Each comes after those that make its inputs.
    pub nodes: Vec<Node>,
    pub ports: Vec<Port>,
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub name: Name,
    pub data: DataType,
    pub layout: Layout,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum Name {
    Given(String),
    Made(&'static str, &'static Location<'static>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Input,
    Constant(f32),
    Computed,
    /// The memory of that value, which is no view itself, in another layout. Any view that users
    /// get covers all of it.
    View(ValueId),
}

/// A tensor that the caller gives a buffer for.
#[derive(Clone, Debug)]
pub(crate) struct Port {
    pub name: String,
    pub is_output: bool,
    pub data: DataType,
    pub layout: Layout,
    /// The value that owns the memory.
    pub storage: ValueId,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub operation: Operation,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
}

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    /// Takes `x, w`, or `dy, w` for the data gradient, or `x, dy` for the filter's.
    Convolution {
        pass: Pass,
        window: Window,
        mode: ConvolutionMode,
        tensor_cores: bool,
    },
    Matmul,
    Pointwise(Pointwise),
    /// Gives `f32`.
    Reduction(ReduceTensorOp),
    Pooling(Pooling),
    /// Takes `x, epsilon, scale`, and a bias unless it is RMS. Batch norm also gives two statistics.
    Norm(BackendNormMode),
    /// Takes `q, k, v, scale`.
    Attention {
        causal: bool,
    },
    /// Into another layout.
    Copy,
}

/// A gradient takes `x, dy`. A selection takes its mask last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointwise {
    pub mode: PointwiseMode,
    pub setting: Setting,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Setting {
    None,
    Relu { lower: f32, upper: f32, slope: f32 },
    EluAlpha(f32),
    SoftplusBeta(f32),
    SwishBeta(f32),
    Axis(usize),
}

impl From<PointwiseMode> for Pointwise {
    fn from(mode: PointwiseMode) -> Self {
        let setting = Setting::None;
        Self { mode, setting }
    }
}

impl Pointwise {
    pub fn is_gradient(&self) -> bool {
        (PointwiseMode::RELU_BWD..=PointwiseMode::GELU_APPROX_TANH_BWD).contains(&self.mode)
    }

    /// In these, cuDNN's kernels can use a broadcast operand before they load it (seen in 9.14 and 9.19).
    pub fn may_broadcast(&self) -> bool {
        !self.is_gradient() && self.mode != PointwiseMode::BINARY_SELECT
    }
}

impl Program {
    /// The value that owns the memory of `id`.
    pub fn storage(&self, id: ValueId) -> ValueId {
        match self.values[id].origin {
            Origin::View(owner) => owner,
            _ => id,
        }
    }

    pub fn is_output(&self, storage: ValueId) -> bool {
        (self.ports.iter()).any(|port| port.is_output && port.storage == storage)
    }
}

impl Value {
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.origin, Origin::Constant(_))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(name) => write!(f, "`{name}`"),
            Self::Made(what, place) => write!(f, "the {what} at {place}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, data) = (&self.name, element::name(self.data));
        match self.origin {
            Origin::Constant(number) => write!(f, "{number}"),
            _ => write!(f, "{name} ({data} {:?})", self.shape()),
        }
    }
}
