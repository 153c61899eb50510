//! Turns a program into steps, fusing what cuDNN can and splitting what it cannot.

use super::{
    Choice, Kernel, Options, Step,
    chains::chains,
    classic::Classic,
    frame::Frame,
    recipe::{Place, Recipe},
    supplier::Supplier,
};
use crate::{
    Cudnn, Error, Layout, Result,
    checked::{DataType, PointwiseMode, ReduceTensorOp},
    graph::build::program::{Node, Operation, Program, ValueId},
    safe::element,
};

/// A tensor in memory. Storages below the number of values belong to the value of that id.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    pub storage: usize,
    pub data: DataType,
    pub layout: Layout,
}

pub(super) struct Planner<'a, 'o> {
    cudnn: &'a Cudnn,
    pub program: &'a Program,
    pub supplier: Supplier<'a, 'o>,
    pub steps: Vec<Step>,
    /// The bytes of each storage.
    pub sizes: Vec<usize>,
}

impl<'a, 'o> Planner<'a, 'o> {
    pub fn run(cudnn: &'a Cudnn, program: &'a Program, options: Options<'o>) -> Result<Self> {
        let sizes = program.values.iter().map(|x| bytes(x.data, &x.layout));
        let mut planner = Self {
            cudnn,
            program,
            supplier: Supplier::new(cudnn, options)?,
            steps: Vec::new(),
            sizes: sizes.collect(),
        };
        let chains = chains(program);
        planner.supplier.operations = chains.iter().map(Vec::len).sum();
        for chain in &chains {
            let mut rest = &chain[..];
            while !rest.is_empty() {
                let taken = planner.longest_start(rest)?;
                planner.supplier.operations_done += taken;
                rest = &rest[taken..];
            }
        }
        Ok(planner)
    }

    /// Plans as many of the chain's operations as one engine takes, and tells how many.
    fn longest_start(&mut self, chain: &[&Node]) -> Result<usize> {
        for length in (2..=chain.len()).rev() {
            if self.attempt(|planner| planner.fuse(&chain[..length]))? {
                return Ok(length);
            }
        }
        self.single(chain[0]).map(|()| 1)
    }

    /// Whether `work` found engines. If not, the steps that it added on the way are taken back.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<bool> {
        let before = self.steps.len();
        match work(self) {
            Err(Error::NoEngine { .. }) => {
                self.steps.truncate(before);
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn single(&mut self, node: &Node) -> Result<()> {
        let [x, y] = [node.inputs[0], node.outputs[0]].map(|id| self.stored(id));
        match node.operation {
            Operation::Copy => self.copy(x, y, self.about(&[node])),
            Operation::Reduction(operator) => self.reduce(node, operator, x, y),
            _ => self.fuse(&[node]),
        }
    }

    fn fuse(&mut self, chain: &[&Node]) -> Result<()> {
        let about = self.about(chain);
        match self.recipe(chain)? {
            Some(recipe) => self.cook(recipe, about),
            None => Err(Error::NoEngine {
                step: about,
                reason: "its operands broadcast in too many ways".into(),
            }),
        }
    }

    fn cook(&mut self, recipe: Recipe, about: String) -> Result<()> {
        let engine = self.supplier.engine(&recipe, &about)?;
        self.steps.push(Step {
            about,
            workspace: engine.workspace,
            choice: engine.choice,
            places: recipe.slots.iter().map(|slot| slot.place).collect(),
            kernel: Kernel::Graph(engine),
        });
        Ok(())
    }

    fn reduce(
        &mut self,
        node: &Node,
        operator: ReduceTensorOp,
        x: Stored,
        y: Stored,
    ) -> Result<()> {
        // The graph engines add with atomics, and carry no note that says so.
        let may_be_atomic = !self.supplier.rules().deterministic;
        if may_be_atomic && self.attempt(|planner| planner.fuse(&[node]))? {
            return Ok(());
        }
        let mut wide = x;
        if x.data != DataType::FLOAT {
            let layout = Layout::in_order(x.layout.shape(), &x.layout.order())?;
            wide = self.temporary(DataType::FLOAT, layout);
            self.copy(x, wide, self.about_copy(node.inputs[0]))?;
        }
        let reduction = Classic::reduction(self.cudnn, operator, &wide, &y)?;
        let (about, needed) = (self.about(&[node]), reduction.workspace);
        let limit = self.supplier.rules().workspace_limit;
        if let Some(limit) = limit.filter(|limit| needed > *limit) {
            let reason = format!("it needs {needed} bytes of workspace, and the limit is {limit}");
            return Err(Error::NoEngine {
                step: about,
                reason,
            });
        }
        self.classic(reduction, wide, y, about);
        Ok(())
    }

    pub fn stored(&self, id: ValueId) -> Stored {
        let value = &self.program.values[id];
        Stored {
            storage: self.program.storage(id),
            data: value.data,
            layout: value.layout,
        }
    }

    /// The value `id`, lying as `wanted`. That may have a higher rank, and stretch dimensions of 1.
    pub fn arranged(&mut self, id: ValueId, wanted: Layout) -> Result<Stored> {
        let mut x = self.stored(id);
        x.layout = x.layout.raised(wanted.shape().len())?;
        let mut shape = x.layout.shape().to_vec();
        let in_order = |shape: &[usize]| Layout::in_order(shape, &wanted.order());
        let unstretched = match shape == wanted.shape() {
            true => wanted,
            false => in_order(&shape)?,
        };
        if !x.layout.lies_like(&unstretched) {
            let copy = self.temporary(x.data, unstretched);
            self.copy(x, copy, self.about_copy(id))?;
            x = copy;
        }
        for (axis, size) in wanted.shape().iter().enumerate() {
            if std::mem::replace(&mut shape[axis], *size) != *size {
                x = self.stretch(x, in_order(&shape)?, self.about_copy(id))?;
            }
        }
        Ok(x)
    }

    /// Repeats `x` along one dimension.
    ///
    /// cuDNN broadcasts only to the size of another operand, so this selects `x` over one that is
    /// never taken.
    fn stretch(&mut self, x: Stored, layout: Layout, about: String) -> Result<Stored> {
        let [unused, y] = [(); 2].map(|()| self.temporary(x.data, layout));
        let frame = Frame::flat(&layout, &[x.layout.shape().to_vec()], &[]);
        let mut recipe = Recipe::default();
        let mut slot = |each: Stored| {
            let folded = frame.as_ref()?.fold(each.layout.shape())?;
            Some(recipe.slot(each.data, folded, Place::Stored(each.storage)))
        };
        let [Some(from), Some(unused), Some(to)] = [x, unused, y].map(&mut slot) else {
            unreachable!("one dimension cuts a shape into no more than three");
        };
        let always = recipe.constant(1.0, 3)?;
        recipe.pointwise(
            PointwiseMode::BINARY_SELECT.into(),
            &[from, unused, always],
            to,
        )?;
        self.cook(recipe, about).map(|()| y)
    }

    fn temporary(&mut self, data: DataType, layout: Layout) -> Stored {
        self.sizes.push(bytes(data, &layout));
        Stored {
            storage: self.sizes.len() - 1,
            data,
            layout,
        }
    }

    fn copy(&mut self, from: Stored, to: Stored, about: String) -> Result<()> {
        Classic::copy(&from, &to).map(|copy| self.classic(copy, from, to, about))
    }

    fn classic(&mut self, call: Classic, from: Stored, to: Stored, about: String) {
        self.steps.push(Step {
            about,
            workspace: call.workspace,
            choice: Choice::Classic,
            places: [from, to].map(|each| Place::Stored(each.storage)).into(),
            kernel: Kernel::Classic(call),
        });
    }

    fn about(&self, chain: &[&Node]) -> String {
        let values = &self.program.values;
        let names = chain
            .iter()
            .map(|node| values[node.outputs[0]].name.to_string());
        let operands = chain[0].inputs.iter().map(|id| values[*id].to_string());
        let (names, operands): (Vec<_>, Vec<_>) = (names.collect(), operands.collect());
        format!("{}, from {}", names.join(", then "), operands.join(" and "))
    }

    fn about_copy(&self, id: ValueId) -> String {
        format!("a copy of {}, as cuDNN needs it", self.program.values[id])
    }
}

fn bytes(data: DataType, layout: &Layout) -> usize {
    layout.buffer_len() * element::size(data)
}
