//! Finds the runs of operations that one kernel might compute.

use crate::{
    Pass,
    graph::build::program::{Node, Operation, Program},
};

/// The operations that the outputs need, each chain after those that it reads from.
///
/// Within a chain, each operation after the first is pointwise, and the only reader of the one before.
pub(super) fn chains(program: &Program) -> Vec<Vec<&Node>> {
    let mut readers = vec![0; program.values.len()];
    for port in program.ports.iter().filter(|port| port.is_output) {
        readers[port.storage] += 1;
    }
    let mut needed = Vec::new();
    for node in program.nodes.iter().rev() {
        if node.outputs.iter().any(|id| readers[*id] > 0) {
            let mut inputs = node.inputs.clone();
            inputs.sort_unstable();
            inputs.dedup();
            (inputs.iter()).for_each(|id| readers[program.storage(*id)] += 1);
            needed.push(node);
        }
    }

    let mut chains: Vec<Vec<&Node>> = Vec::new();
    for node in needed.into_iter().rev() {
        let continues = |chain: &Vec<&Node>| {
            let last = chain[chain.len() - 1];
            let (before, after) = (last.outputs[0], node.outputs[0]);
            let layouts = [before, after].map(|id| program.values[id].layout);
            takes_an_epilogue(last)
                && matches!(node.operation, Operation::Pointwise(_))
                && node.inputs.contains(&before)
                && readers[before] == 1
                && layouts[0].shape() == layouts[1].shape()
                && layouts[0].lies_like(&layouts[1])
        };
        // Of two that it could continue, that of the first operand gives users the choice.
        let operand = |at: &usize| {
            let tail = chains[*at][chains[*at].len() - 1].outputs[0];
            node.inputs.iter().position(|id| *id == tail)
        };
        let found = (0..chains.len()).filter(|at| continues(&chains[*at]));
        let mut chain = (found.min_by_key(operand)).map_or(Vec::new(), |at| chains.remove(at));
        chain.push(node);
        chains.push(chain);
    }
    chains
}

fn takes_an_epilogue(node: &Node) -> bool {
    match node.operation {
        Operation::Convolution { pass, .. } => pass != Pass::BackwardFilter,
        Operation::Matmul | Operation::Pointwise(_) => true,
        _ => false,
    }
}
