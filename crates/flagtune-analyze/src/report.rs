//! Everything that is known of each loop of a function.

use std::collections::BTreeSet;

use crate::advice::{Advice, Adviser};
use crate::count::{Uncounted, tallies};
use crate::evolution::Evolution;
use crate::exit::Exits;
use crate::graph::{Function, Location};
use crate::nest::Nest;
use crate::remarks::Remarks;
use crate::roofline::{Bound, Counts, Machine};

/// One loop. A source loop that was inlined in two places is two of these.
#[derive(Clone, Debug)]
pub struct LoopReport {
    /// Its `for`, `while` or `do`.
    pub location: Option<Location>,
    /// The lines of its own code, sorted. Code moved out of a nested loop keeps its line, so a
    /// line belongs to the deepest loop that has it.
    pub lines: Vec<Location>,
    /// The index of the loop around it.
    pub parent: Option<usize>,
    /// How many loops are around it.
    pub depth: usize,
    /// How many iterations it makes each time that it is entered, if that is a constant.
    pub trips: Option<u64>,
    /// The work of one iteration of the source, with nested loops weighted by their trips.
    pub counts: Counts,
    /// What limits it.
    pub bound: Bound,
    /// What `counts` leaves out.
    pub uncounted: Vec<Uncounted>,
    /// What to change.
    pub advice: Vec<Advice>,
}

/// The loops of a function that was dumped at [`Stage::Source`](crate::Stage::Source), parents
/// before their children.
pub fn loops(function: &Function, machine: &Machine, remarks: &Remarks) -> Vec<LoopReport> {
    let nest = Nest::new(function);
    if nest.loops.is_empty() {
        return Vec::new();
    }
    let evolution = Evolution::new(function, &nest);
    let exits = Exits::of_all(&evolution);
    let tallies = tallies(&evolution, &exits);
    let adviser =
        Adviser { evolution: &evolution, exits: &exits, tallies: &tallies, machine, remarks };
    let reports = nest.loops.iter().enumerate().map(|(id, this)| {
        let code = this.blocks.iter().flat_map(|&block| &function.blocks[block].instructions);
        let locations = code.filter_map(|it| it.location.as_ref()).chain(&exits[id].location);
        let lines: BTreeSet<_> = locations.map(|it| Location { column: 0, ..it.clone() }).collect();
        let lines: Vec<_> = lines.into_iter().collect();
        LoopReport {
            location: exits[id].location.clone(),
            parent: this.parent,
            depth: this.depth,
            trips: exits[id].constant_trips(),
            counts: tallies[id].counts,
            bound: tallies[id].counts.bound(machine),
            uncounted: tallies[id].uncounted.clone(),
            advice: adviser.advise(id, &lines),
            lines,
        }
    });
    reports.collect()
}
