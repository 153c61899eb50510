//! The graph, and the handles to its tensors.

use std::{
    cell::{Ref, RefCell},
    fmt,
    panic::Location,
    ptr,
};

use super::program::{Name, Node, Operation, Origin, Port, Program, Value, ValueId};
use crate::{Element, Error, Layout, Result, checked::DataType, error::require};

/// A computation on tensors of `f16`, `bf16` and `f32`.
///
/// Operations on its [`Tensor`]s return no `Result`. The graph keeps the first mistake, with the
/// tensors and the line at fault, and [`check`](Self::check) and [`plan`](Self::plan) return it.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    program: RefCell<Program>,
    mistake: RefCell<Option<String>>,
}

/// A tensor of a [`Graph`]. It holds no data.
///
/// `+`, `-`, `*`, `/` and `%` work on each element, and take a tensor or an `f32` on either side.
/// Shapes broadcast as in NumPy. A pointwise result has the element type and the memory order of
/// its first operand of full size. `%` has the sign of its left side.
#[derive(Clone, Copy)]
#[must_use]
pub struct Tensor<'g> {
    pub(super) graph: &'g Graph,
    /// None from the first mistake on.
    id: Option<ValueId>,
}

/// What an operation gives.
pub(super) struct Made<const N: usize> {
    pub operation: Operation,
    pub results: [(DataType, Layout); N],
}

impl Made<1> {
    pub fn one(operation: Operation, data: DataType, layout: Layout) -> Result<Self> {
        let results = [(data, layout)];
        Ok(Self { operation, results })
    }
}

impl Graph {
    /// A graph with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// A tensor that each run reads from the buffer given for `name`.
    #[track_caller]
    pub fn input<T: Element>(&self, name: &str, layout: Layout) -> Tensor<'_> {
        let id = self.attempt("input", &[], |_| {
            self.require_new(name)?;
            require_supported::<T>()
        });
        self.tensor(id.map(|()| {
            let id = self.add(
                Name::Given(name.into()),
                T::DATA_TYPE,
                layout,
                Origin::Input,
            );
            self.add_port(name, id, false);
            id
        }))
    }

    /// Has each run write `tensor`, in its [layout](Tensor::layout), to the buffer given for `name`.
    #[track_caller]
    pub fn output(&self, name: &str, tensor: Tensor) {
        let found = self.attempt("output", &[tensor], |values| {
            self.require_new(name)?;
            let program = self.program.borrow();
            let storage = program.storage(tensor.id.unwrap_or_default());
            let is_free =
                program.values[storage].origin == Origin::Computed && !program.is_output(storage);
            Ok((is_free, values[0].layout))
        });
        let id = match found {
            Some((true, _)) => tensor.id,
            Some((false, layout)) => tensor.copy_to(layout).id,
            None => None,
        };
        if let Some(id) = id {
            self.add_port(name, id, true);
        }
    }

    /// Fails with the first mistake that was made in writing the graph. It needs no GPU.
    pub fn check(&self) -> Result<()> {
        match self.mistake.borrow().clone() {
            Some(mistake) => Err(Error::InvalidArgument(mistake)),
            None => Ok(()),
        }
    }

    pub(in crate::graph) fn program(&self) -> Result<Ref<'_, Program>> {
        self.check().map(|()| self.program.borrow())
    }

    /// Runs `work` on the values of `operands`, unless there was a mistake. Its error becomes one.
    #[track_caller]
    pub(super) fn attempt<R>(
        &self,
        what: &str,
        operands: &[Tensor],
        work: impl FnOnce(&[Value]) -> Result<R>,
    ) -> Option<R> {
        self.check().ok()?;
        let value = |tensor: &Tensor| match tensor.id.filter(|_| ptr::eq(tensor.graph, self)) {
            Some(id) => Ok(self.program.borrow().values[id].clone()),
            None => Err(format!("{tensor:?} belongs to another graph")),
        };
        let values: Result<Vec<_>, _> = operands.iter().map(value).collect();
        let outcome = values.and_then(|values| work(&values).map_err(|error| error.to_string()));
        let place = Location::caller();
        let keep = |cause| {
            self.mistake
                .replace(Some(format!("{what} at {place}: {cause}")))
        };
        outcome.map_err(keep).ok()
    }

    /// Adds the operation that `infer` makes of `operands`.
    #[track_caller]
    pub(super) fn apply<const N: usize>(
        &self,
        what: &'static str,
        operands: &[Tensor],
        infer: impl FnOnce(&[Value]) -> Result<Made<N>>,
    ) -> [Tensor<'_>; N] {
        let Some(Made { operation, results }) = self.attempt(what, operands, infer) else {
            return [self.tensor(None); N];
        };
        let name = Name::Made(what, Location::caller());
        let outputs =
            results.map(|(data, layout)| self.add(name.clone(), data, layout, Origin::Computed));
        self.program.borrow_mut().nodes.push(Node {
            operation,
            inputs: operands.iter().filter_map(|tensor| tensor.id).collect(),
            outputs: outputs.to_vec(),
        });
        outputs.map(|id| self.tensor(Some(id)))
    }

    /// The memory of `of`, in the layout that `infer` gives.
    #[track_caller]
    pub(super) fn view(
        &self,
        what: &'static str,
        of: Tensor,
        infer: impl FnOnce(&Value) -> Result<Layout>,
    ) -> Tensor<'_> {
        let name = Name::Made(what, Location::caller());
        let found = self.attempt(what, &[of], |x| Ok((x[0].data, infer(&x[0])?)));
        self.tensor(found.zip(of.id).map(|((data, layout), id)| {
            let owner = self.program.borrow().storage(id);
            self.add(name, data, layout, Origin::View(owner))
        }))
    }

    pub(super) fn constant(&self, number: f32) -> Tensor<'_> {
        let (name, origin) = (Name::Given(number.to_string()), Origin::Constant(number));
        let layout = Layout::nchw(&[1]).ok();
        self.tensor(layout.map(|layout| self.add(name, DataType::FLOAT, layout, origin)))
    }

    pub(super) fn tensor(&self, id: Option<ValueId>) -> Tensor<'_> {
        Tensor { graph: self, id }
    }

    fn add(&self, name: Name, data: DataType, layout: Layout, origin: Origin) -> ValueId {
        let values = &mut self.program.borrow_mut().values;
        values.push(Value {
            name,
            data,
            layout,
            origin,
        });
        values.len() - 1
    }

    fn add_port(&self, name: &str, id: ValueId, is_output: bool) {
        let mut program = self.program.borrow_mut();
        let port = Port {
            name: name.into(),
            is_output,
            data: program.values[id].data,
            layout: program.values[id].layout,
            storage: program.storage(id),
        };
        program.ports.push(port);
    }

    fn require_new(&self, name: &str) -> Result<()> {
        require!(
            (self.program.borrow().ports.iter()).all(|port| port.name != name),
            "the graph has an input or output `{name}` already; choose another name"
        );
        Ok(())
    }
}

pub(super) fn require_supported<T: Element>() -> Result<()> {
    require!(
        T::DATA_TYPE != DataType::DOUBLE,
        "a graph takes f16, bf16 and f32; for f64, use the methods of `Cudnn`"
    );
    Ok(())
}

pub(super) fn require_same_type(first: &Value, second: &Value) -> Result<()> {
    require!(
        first.data == second.data,
        "{first} and {second} must have one element type; `cast` one of them"
    );
    Ok(())
}

pub(super) fn require_axis(x: &Value, axis: usize) -> Result<()> {
    require!(
        axis < x.shape().len(),
        "{x} has no dimension {axis}; they count from 0"
    );
    Ok(())
}

impl Tensor<'_> {
    /// Its inferred shape and place in memory, or the mistake that kept it from having any.
    pub fn layout(self) -> Result<Layout> {
        if self.id.is_none() {
            self.graph.check()?;
        }
        Ok(self.graph.program.borrow().values[self.id.unwrap_or_default()].layout)
    }

    /// Calls it `name` in errors and in the steps of a plan, instead of by its line.
    pub fn named(self, name: &str) -> Self {
        if let Some(id) = self.id {
            self.graph.program.borrow_mut().values[id].name = Name::Given(name.into());
        }
        self
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id {
            Some(id) => write!(f, "{}", self.graph.program.borrow().values[id]),
            None => f.write_str("a tensor made after a mistake"),
        }
    }
}
