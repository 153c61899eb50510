//! Turns a program into steps, fusing what cuDNN can and splitting what it cannot.

use super::{
    Kernel, Options, Step, chains::chains, classic::Classic, recipe::Place, supplier::Supplier,
};
use crate::{
    Cudnn, Error, Layout, Result,
    checked::{DataType, ReduceTensorOp},
    graph::build::program::{Node, Operation, Program, ValueId},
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
        let sizes = program.values.iter().map(|x| x.layout.bytes(x.data));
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
        match &node.operation {
            Operation::Copy => self.copy(x, y, self.about(&[node])),
            Operation::Reduction(operator) => self.reduce(node, *operator, x, y),
            Operation::Pooling(settings) => {
                // The graph engine takes `bf16` for a wider type, and overruns (seen in 9.14).
                if x.data == DataType::BFLOAT16 || !self.attempt(|planner| planner.fuse(&[node]))? {
                    self.classic(
                        Classic::pooling(settings, &x, &y)?,
                        x,
                        y,
                        self.about(&[node]),
                    );
                }
                Ok(())
            }
            _ => self.fuse(&[node]),
        }
    }

    fn fuse(&mut self, chain: &[&Node]) -> Result<()> {
        let about = self.about(chain);
        let Some(recipe) = self.recipe(chain)? else {
            let (step, reason) = (
                about,
                "cuDNN's kernels take no such shape; `reshape` it".into(),
            );
            return Err(Error::NoEngine { step, reason });
        };
        let engine = self.supplier.engine(&recipe, &about)?;
        self.steps.push(Step {
            about,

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
        if x.layout.shape() == wanted.shape() && x.layout.lies_like(&wanted) {
            return Ok(x);
        }
        let y = self.temporary(x.data, wanted);
        let corner = |shape: &[usize]| {
            Layout::strided(shape, wanted.strides()).map(|layout| Stored { layout, ..y })
        };
        let mut filled = x.layout.shape().to_vec();
        self.copy(x, corner(&filled)?, self.about_copy(id))?;
        // No copy of cuDNN's broadcasts, so what is there is doubled until it fills the rest.
        for axis in wanted.order().into_iter().rev() {
            while filled[axis] < wanted.shape()[axis] {
                let mut more = filled.clone();
                more[axis] = filled[axis].min(wanted.shape()[axis] - filled[axis]);
                let (part, skipped) = (corner(&more)?, filled[axis] * wanted.strides()[axis]);
                self.classic(
                    Classic::copy(&part, &part, skipped)?,
                    y,
                    y,
                    self.about_copy(id),
                );
                filled[axis] += more[axis];
            }
        }
        Ok(y)
    }

    fn temporary(&mut self, data: DataType, layout: Layout) -> Stored {
        self.sizes.push(layout.bytes(data));
        Stored {
            storage: self.sizes.len() - 1,
            data,
            layout,
        }
    }

    fn copy(&mut self, from: Stored, to: Stored, about: String) -> Result<()> {
        Classic::copy(&from, &to, 0).map(|copy| self.classic(copy, from, to, about))
    }

    fn classic(&mut self, call: Classic, from: Stored, to: Stored, about: String) {
        self.steps.push(Step {
            about,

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
