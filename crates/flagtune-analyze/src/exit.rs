//! How loops end: their tests, trip counts and places in the source.

use crate::evolution::Evolution;
use crate::graph::{
    BlockId, Edge, EdgeKind, Function, Kind, Location, Operand, Operation, Relation,
};
use crate::nest::LoopId;
use crate::polynomial::{Polynomial, Symbol};

/// The ways out of one loop, apart from exceptions and failed checks.
pub struct Exits {
    /// Each with the block that it leaves.
    pub edges: Vec<(BlockId, Edge)>,
    pub trips: Option<Trips>,
    /// Where the loop is in the source.
    pub location: Option<Location>,
}

/// A number of iterations: `distance / step`, rounded up.
pub struct Trips {
    distance: Polynomial,
    step: Polynomial,
    /// The number of the iteration that leaves the loop, if that needs no division.
    leaving: Option<Polynomial>,
}

impl Trips {
    pub fn constant(&self) -> Option<u64> {
        let exact = self.distance.multiple_of(&self.step).and_then(|it| u64::try_from(it).ok());
        exact.or_else(|| {
            let [distance, step] =
                [&self.distance, &self.step].map(|it| u64::try_from(it.constant()?).ok());
            Some(distance?.div_ceil(step.filter(|&step| step > 0)?))
        })
    }

    pub fn equals(&self, other: &Self) -> bool {
        &self.distance * &other.step == &other.distance * &self.step
    }

    pub fn varies(&self, evolution: &Evolution, id: LoopId) -> bool {
        evolution.varies(&self.distance, id) || evolution.varies(&self.step, id)
    }
}

impl Exits {
    /// The exits of every loop.
    pub fn of_all(evolution: &Evolution) -> Vec<Self> {
        let Evolution { function, nest, .. } = evolution;
        let mut leaving = vec![Vec::new(); nest.loops.len()];
        for &block in &nest.order {
            for &edge in
                function.blocks[block].edges.iter().filter(|it| it.kind != EdgeKind::Abnormal)
            {
                let left = nest
                    .outwards(nest.loop_of[block])
                    .take_while(|&id| !nest.contains(id, edge.to));
                left.for_each(|id| leaving[id].push((block, edge)));
            }
        }
        let exits = leaving.into_iter().enumerate().map(|(id, mut edges)| {
            // A loop may also end the usual way just before a call to `exit`.
            let usual = edges.iter().any(|(_, edge)| !fails(function, edge.to));
            edges.retain(|(from, edge)| {
                if usual { !fails(function, edge.to) } else { is_last(evolution, id, *from) }
            });
            Self { location: location(evolution, id, &edges), edges, trips: None }
        });
        let mut exits: Vec<_> = exits.collect();

        // In the order of their tests, since one may use the counter of a loop that has ended.
        let mut ids: Vec<_> = (0..exits.len()).filter(|&id| exits[id].edges.len() == 1).collect();
        ids.sort_by_key(|&id| nest.position[exits[id].edges[0].0]);
        for id in ids {
            exits[id].trips = trips(evolution, id, &exits);
        }
        exits
    }

    pub fn constant_trips(&self) -> Option<u64> {
        self.trips.as_ref()?.constant()
    }
}

/// Whether a block ends in a panic, a throw or another call that does not return.
fn fails(function: &Function, mut block: BlockId) -> bool {
    const MAX_BLOCKS: usize = 4;
    for _ in 0..MAX_BLOCKS {
        let current = &function.blocks[block];
        let mut onward = current.edges.iter().filter(|edge| edge.kind != EdgeKind::Abnormal);
        match (onward.next(), onward.next()) {
            (None, _) => {
                let last = current.instructions.last().map(|last| &last.operation);
                return !matches!(last, Some(Operation::Return | Operation::Switch));
            }
            (Some(only), None) => block = only.to,
            _ => break,
        }
    }
    false
}

/// Whether an iteration has done all its work by the end of `block`.
fn is_last(evolution: &Evolution, id: LoopId, block: BlockId) -> bool {
    let &[latch] = &evolution.nest.loops[id].latches[..] else { return false };
    let only_counts = evolution.function.blocks[latch].instructions.iter().all(|instruction| {
        let ty = instruction.result.map(|result| evolution.function.values[result].ty.kind);
        let arithmetic = matches!(
            instruction.operation,
            Operation::Binary(_) | Operation::Sum(_) | Operation::Convert
        );
        arithmetic && ty != Some(Kind::Float)
    });
    block == latch || (only_counts && evolution.nest.predecessors[latch] == [block])
}

/// The comparison on which a block branches.
pub fn test(evolution: &Evolution, block: BlockId) -> Option<(Relation, [Operand; 2])> {
    let mut branch = evolution.function.blocks[block].instructions.last()?;
    if let Operation::Branch(None) = branch.operation {
        branch = evolution.definition(branch.operands.first()?.value()?)?.1;
    }
    let (Operation::Branch(Some(relation)) | Operation::Compare(relation)) = branch.operation
    else {
        return None;
    };
    Some((relation, branch.operands[..].try_into().ok()?))
}

fn trips(evolution: &Evolution, id: LoopId, exits: &[Exits]) -> Option<Trips> {
    use Relation::{AtLeast, AtMost, Equal, Greater, Less, Unequal};
    let (block, edge) = exits[id].edges[0];
    let tested_last = is_last(evolution, id, block);
    if !tested_last && block != evolution.nest.loops[id].header {
        return None;
    }
    let (relation, [left, right]) = test(evolution, block)?;
    // Where two loops have one bound, GCC tests the second against the first one's counter.
    let after_its_loop = |symbol| match symbol {
        Symbol::Iteration(other) if !evolution.nest.contains(other, block) => {
            exits[other].trips.as_ref()?.leaving.clone()
        }
        _ => None,
    };
    let (start, step) = (&evolution.form(left) - &evolution.form(right))
        .substitute(|symbol| after_its_loop(symbol).unwrap_or_else(|| symbol.into()))?
        .linear_in(Symbol::Iteration(id))?;
    if evolution.varies(&start, id) || evolution.varies(&step, id) || step.is_zero() {
        return None;
    }
    // The loop goes on while `sign * (start + step * iteration) < slack`.
    let (sign, slack) = match (relation, edge.kind == EdgeKind::WhenTrue) {
        (Unequal, false) | (Equal, true) => (step.constant().map_or(1, i64::signum), 0),
        (Less, false) | (AtLeast, true) => (1, 0),
        (AtMost, false) | (Greater, true) => (1, 1),
        (Greater, false) | (AtMost, true) => (-1, 0),
        (AtLeast, false) | (Less, true) => (-1, 1),
        _ => return None,
    };
    let step = &step * &sign.into();
    let mut distance = &Polynomial::from(slack) - &(&start * &sign.into());
    let width = evolution.type_of(left).bytes.or(evolution.type_of(right).bytes);
    if let (Equal | Unequal, Some(constant), Some(bytes @ 1..8)) =
        (relation, distance.constant(), width)
    {
        distance = constant.rem_euclid(1 << (8 * bytes)).into();
    }
    let leaving = (step.constant() == Some(1)).then(|| distance.clone());
    if tested_last {
        distance = &distance + &step;
    }
    step.constant().is_none_or(|step| step > 0).then_some(Trips { distance, step, leaving })
}

/// Where the compiler says that the loop starts, or else where it is tested.
fn location(evolution: &Evolution, id: LoopId, exits: &[(BlockId, Edge)]) -> Option<Location> {
    let (blocks, this) = (&evolution.function.blocks, &evolution.nest.loops[id]);
    let own = |block: &BlockId| evolution.nest.loop_of[*block] == Some(id);
    let latches = this.latches.iter().copied().filter(own);
    let stated = latches.filter_map(|latch| blocks[latch].loop_start.as_ref()).min();
    let tests = exits.iter().map(|&(block, _)| block).filter(own);
    let tested = || {
        tests
            .filter_map(|block| blocks[block].instructions.last()?.location.as_ref())
            .min_by_key(|it| it.line)
    };
    let code = || {
        this.blocks
            .iter()
            .flat_map(|&block| &blocks[block].instructions)
            .find_map(|it| it.location.as_ref())
    };
    stated.or_else(tested).or_else(code).cloned()
}
