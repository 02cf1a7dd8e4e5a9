//! Counts the flops and bytes of one iteration of each loop.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::evolution::Evolution;
use crate::exit::Exits;
use crate::graph::{
    BlockId, Callee, Instruction, Kind, Location, Operand, Operation, Operator, Type,
};
use crate::nest::LoopId;
use crate::polynomial::{Polynomial, Symbol};
use crate::roofline::Counts;

pub const CACHE_LINE: u64 = 64;
const WORD: u64 = 8;
/// The share of its bytes from which a loop is one that copies records.
const MOSTLY: f64 = 0.75;
/// A local array of up to this size stands for registers, and makes no traffic.
const SCRATCH_BYTES: u64 = 256;
/// For choosing the longer side of a branch, how often a loop of unknown length is taken to repeat.
const LIKELY_TRIPS: u64 = 100;

/// Why a loop's counts may be off.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Uncounted {
    /// The work inside a call is left out.
    Call {
        /// As the dump names it, which from LLVM is mangled. `None` for a call through a pointer.
        callee: Option<String>,
        /// The first such call.
        location: Option<Location>,
    },
    /// The nested loop here has no known trip count, and is counted once.
    Trips(Option<Location>),
    /// Only the path with the most work is counted.
    OtherPaths,
    /// GCC's dump hides the type here. Its size is inferred from the address, and its arithmetic
    /// is taken to be on integers.
    Type(Option<Location>),
    /// The code uses vectors, so an iteration may cover several elements.
    Vectors,
    /// The statement here is inline assembly, or was not understood.
    Statement(Option<Location>),
}

impl fmt::Display for Uncounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = |location: &Option<Location>| {
            location.as_ref().map(|it| format!(" at line {}", it.line)).unwrap_or_default()
        };
        match self {
            Self::Call { callee: Some(name), location } => {
                write!(f, "the work in the call to {name}{}", at(location))
            }
            Self::Call { callee: None, location } => {
                write!(f, "the work in the indirect call{}", at(location))
            }
            Self::Trips(location) => {
                write!(f, "the trips of the loop{} (counted once)", at(location))
            }
            Self::OtherPaths => f.write_str("branches off the path with the most work"),
            Self::Type(location) => write!(f, "the exact type of the data{}", at(location)),
            Self::Vectors => f.write_str("single elements (an iteration works on vectors)"),
            Self::Statement(location) => {
                write!(f, "the assembly or unknown statement{}", at(location))
            }
        }
    }
}

/// A read or a write.
#[derive(Clone)]
pub struct Access<'a> {
    pub address: Polynomial,
    pub ty: Type,
    pub writes: bool,
    pub volatile: bool,
    pub location: Option<&'a Location>,
}

/// The accesses that a block makes.
pub fn accesses<'a>(evolution: &Evolution<'a>, block: BlockId) -> Vec<Access<'a>> {
    let mut accesses = Vec::new();
    for instruction in &evolution.function.blocks[block].instructions {
        let Operation::Memory(transfer) = &instruction.operation else { continue };
        let (ty, location) =
            (evolution.function.values[transfer.value].ty, instruction.location.as_ref());
        for (terms, writes) in [(&transfer.from, false), (&transfer.to, true)] {
            let address = terms.as_ref().map(|terms| evolution.sum(terms));
            accesses.extend(address.map(|address| Access {
                address,
                ty,
                writes,
                volatile: transfer.volatile,
                location,
            }));
        }
    }
    accesses
}

/// The work of one iteration of a loop, or of one block.
#[derive(Default)]
pub struct Tally<'a> {
    pub counts: Counts,
    pub uncounted: Vec<Uncounted>,
    /// Accesses not yet in `counts`. One whose address a loop does not change happens, as far as
    /// memory is concerned, once for each entry to that loop.
    pending: Vec<Access<'a>>,
}

/// The tally of every loop.
pub fn tallies<'a>(evolution: &Evolution<'a>, exits: &[Exits]) -> Vec<Tally<'a>> {
    let mut tallies: Vec<Tally> = exits.iter().map(|_| Tally::default()).collect();
    for id in (0..exits.len()).rev() {
        tallies[id] = loop_tally(evolution, id, exits, &tallies);
    }
    tallies
}

/// A block of a loop, or a whole nested loop under the name of its header.
struct Step<'a> {
    block: BlockId,
    tally: Tally<'a>,
    weight: u64,
}

fn loop_tally<'a>(
    evolution: &Evolution<'a>,
    id: LoopId,
    exits: &[Exits],
    tallies: &[Tally<'a>],
) -> Tally<'a> {
    let (nest, this) = (evolution.nest, &evolution.nest.loops[id]);
    let own = this.blocks.iter().map(|&block| (block, block_tally(evolution, block), 1));
    let nested = this.children.iter().map(|&child| {
        let trips = exits[child].constant_trips();
        let mut tally = Tally {
            counts: Counts::default(),
            uncounted: tallies[child].uncounted.clone(),
            pending: tallies[child].pending.clone(),
        };
        tally.counts.add(tallies[child].counts, trips.unwrap_or(1));
        tally
            .uncounted
            .extend(trips.is_none().then(|| Uncounted::Trips(exits[child].location.clone())));
        (nest.loops[child].header, tally, if trips.is_some() { 1 } else { LIKELY_TRIPS })
    });
    let steps = own.chain(nested).map(|(block, tally, repeats)| {
        let moving = tally.pending.iter().filter(|access| evolution.varies(&access.address, id));
        let bytes = moving
            .map(|access| access.ty.bytes.unwrap_or(8))
            .fold(tally.counts.bytes(), u64::saturating_add);
        let weight =
            tally.counts.flops.saturating_mul(8).saturating_add(bytes).saturating_mul(repeats);
        Step { block, tally, weight }
    });
    let mut steps: Vec<_> = steps.collect();
    steps.sort_by_key(|step| nest.position[step.block]);

    let on_path = heaviest_path(evolution, id, &steps);
    let mut total = Tally::default();
    let mut accesses = Vec::new();
    for (step, on_path) in steps.into_iter().zip(on_path) {
        total.uncounted.extend(step.tally.uncounted);
        if on_path {
            total.counts.add(step.tally.counts, 1);
            accesses.extend(step.tally.pending);
        } else if step.weight > 0 {
            total.uncounted.push(Uncounted::OtherPaths);
        }
    }
    total.count_accesses(evolution, id, accesses);
    let mut seen = HashSet::new();
    total.uncounted.retain(|it| match it {
        Uncounted::Call { callee, .. } => {
            seen.insert(Uncounted::Call { callee: callee.clone(), location: None })
        }
        Uncounted::Type(_) => seen.insert(Uncounted::Type(None)),
        _ => seen.insert(it.clone()),
    });
    total
}

/// Which steps are on the path from the header to a latch that has the most work.
fn heaviest_path(evolution: &Evolution, id: LoopId, steps: &[Step]) -> Vec<bool> {
    let nest = evolution.nest;
    let places: HashMap<_, _> =
        steps.iter().enumerate().map(|(place, step)| (step.block, place)).collect();
    let place_of = |block: &BlockId| {
        let child =
            nest.outwards(nest.loop_of[*block]).find(|&it| nest.loops[it].parent == Some(id));
        places.get(&child.map_or(*block, |child| nest.loops[child].header)).copied()
    };
    // For each step, the weight of the heaviest path that ends there, and the step before.
    let mut paths: Vec<(u64, Option<usize>)> = Vec::new();
    let heaviest = |paths: &[(u64, Option<usize>)], blocks: &[BlockId]| {
        let earlier = blocks.iter().filter_map(place_of).filter(|&place| place < paths.len());
        earlier.max_by_key(|&place| (paths[place].0, Reverse(place)))
    };
    for step in steps {
        let before = heaviest(&paths, &nest.predecessors[step.block]);
        paths
            .push((step.weight.saturating_add(before.map_or(0, |before| paths[before].0)), before));
    }
    let mut on_path = vec![false; steps.len()];
    let last = heaviest(&paths, &nest.loops[id].latches);
    std::iter::successors(last, |&place| paths[place].1).for_each(|place| on_path[place] = true);
    on_path
}

fn block_tally<'a>(evolution: &Evolution<'a>, block: BlockId) -> Tally<'a> {
    let mut tally = Tally { pending: accesses(evolution, block), ..Tally::default() };
    tally.pending.retain(|access| {
        let local = evolution
            .base(&access.address)
            .and_then(|base| evolution.function.values[base].stack_bytes);
        local.is_none_or(|bytes| bytes > SCRATCH_BYTES)
    });
    for instruction in &evolution.function.blocks[block].instructions {
        let ty = instruction
            .result
            .map(|result| evolution.type_of(Operand::Value(result)))
            .unwrap_or_default();
        let each = Counts { flops: flops(instruction, ty), ..Counts::default() };
        tally.counts.add(each, ty.lanes.unwrap_or(1));
        let location = instruction.location.clone();
        tally.uncounted.extend(match &instruction.operation {
            Operation::Call(Callee::Named(name) | Callee::Maths(name)) => {
                Some(Uncounted::Call { callee: Some(name.clone()), location })
            }
            Operation::Call(Callee::Indirect) => Some(Uncounted::Call { callee: None, location }),
            Operation::Other => Some(Uncounted::Statement(location)),
            Operation::Binary(_) | Operation::MultiplyAdd if ty.lanes.is_some() => {
                Some(Uncounted::Vectors)
            }

            Operation::Binary(
                Operator::Multiply | Operator::Divide | Operator::Add | Operator::Subtract,
            ) if ty.kind == Kind::Other
                && instruction.operands.iter().all(|it| may_be_real(evolution, *it)) =>
            {
                Some(Uncounted::Type(location))
            }
            _ => None,
        });
    }
    tally
}

fn may_be_real(evolution: &Evolution, operand: Operand) -> bool {
    operand.value().is_some() && evolution.type_of(operand).kind == Kind::Other
}

/// The size of the elements that an address steps over, or a word if they look like records.
fn element_size(evolution: &Evolution, access: &Access) -> u64 {
    let base = evolution.base(&access.address).map(Symbol::Value);
    let offsets = access
        .address
        .terms()
        .filter(|(product, _)| !product.is_empty() && *product != base.as_slice());
    let widest = if access.ty.kind == Kind::Other { CACHE_LINE } else { 8 };
    let smallest = offsets.map(|(_, scale)| scale.unsigned_abs()).min();
    smallest.filter(|&bytes| bytes <= widest).unwrap_or(8)
}

fn flops(instruction: &Instruction, result: Type) -> u64 {
    use Operator::{Add, Divide, Multiply, Subtract};
    match instruction.operation {
        Operation::Binary(Add | Subtract | Multiply | Divide) => {
            u64::from(result.kind == Kind::Float)
        }
        Operation::MultiplyAdd => 2,
        Operation::SquareRoot | Operation::Call(Callee::Maths(_)) => 1,
        _ => 0,
    }
}

impl<'a> Tally<'a> {
    /// Counts each place that an iteration reads, and each that it writes, once.
    fn count_accesses(&mut self, evolution: &Evolution, id: LoopId, accesses: Vec<Access<'a>>) {
        let (mut seen, mut record_bytes) = (HashSet::new(), 0u64);
        for access in accesses {
            if !seen.insert((access.address.clone(), access.writes)) {
                continue;
            }
            if !evolution.varies(&access.address, id)
                && access.ty.bytes.is_none_or(|bytes| bytes <= CACHE_LINE)
            {
                self.pending.push(access);
                continue;
            }
            let bytes = access.ty.bytes.unwrap_or_else(|| {
                self.uncounted.push(Uncounted::Type(access.location.cloned()));
                element_size(evolution, &access)
            });
            let (bytes_read, bytes_written) = if access.writes { (0, bytes) } else { (bytes, 0) };
            let moves_floats = access.ty.kind == Kind::Float;
            self.counts.add(Counts { flops: 0, bytes_read, bytes_written, moves_floats }, 1);
            if access.ty.kind == Kind::Other && bytes > WORD {
                record_bytes = record_bytes.saturating_add(bytes);
            }
        }
        // A dump does not say what a record holds, and copying one is no work on integers.
        self.counts.moves_floats |= record_bytes as f64 > MOSTLY * self.counts.bytes() as f64;
    }
}
