//! How the instructions that have a function's time differ between the baseline and the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use flagtune_measure::blocks::{Block, Exit, Lanes, Operation, sampled_blocks};
use flagtune_measure::{Frame, frames};

use super::ledger::{Charge, users_frame};
use crate::saving::{Reason, ReasonKind};

/// Blocks with this share of the time say what the code is like, and those with under the second do not.
const MUCH: f64 = 0.3;
const LITTLE: f64 = 0.05;

/// How the names begin of instructions that each do the work of several, and that x86-64 began without.
const SPECIAL: [&str; 18] = [
    "popcnt", "lzcnt", "round", "rndscale", "fmadd", "fmsub", "fnmadd", "crc32", "pdep", "pext",
    "bzhi", "mulx", "adcx", "pmulld", "pmullq", "gather", "pgather", "pshufb",
];

/// How the names begin of vector instructions that scalar code uses too, or that compute nothing.
const NO_ARITHMETIC: [&str; 12] =
    ["mov", "xor", "and", "or", "pxor", "pand", "por", "unpck", "punpck", "shuf", "pshuf", "blend"];

const CACHE_LINE: u64 = 64;

/// The blocks that have a function's samples, the hottest first, with their shares of its time.
pub(super) struct HotCode<'a>(Vec<(&'a Path, Block, f64)>);

impl<'a> HotCode<'a> {
    pub fn of(charges: impl IntoIterator<Item = &'a Charge>) -> Self {
        let mut by_file = BTreeMap::<&Path, BTreeMap<u64, f64>>::new();
        for (file, offsets) in charges.into_iter().flat_map(|charge| &charge.offsets) {
            by_file.entry(file).or_default().extend(offsets);
        }
        let total: f64 = by_file.values().flat_map(BTreeMap::values).sum();
        let mut blocks = Vec::new();
        for (file, samples) in by_file {
            let sampled = sampled_blocks(file, &samples).unwrap_or_default();
            blocks.extend(sampled.into_iter().map(|(block, time)| (file, block, time / total)));
        }
        blocks.sort_by(|a, b| b.2.total_cmp(&a.2));
        Self(blocks)
    }

    /// The line of the hottest block's loop, and whether it is one; or else that of its last instruction.
    pub fn place(&self) -> Option<(Frame, bool)> {
        let (file, block, _) = self.0.first()?;
        let frames = frames(file, &[block.last]).ok()?.pop()?;
        Some((users_frame(&frames)?.clone(), block.exit == Exit::Repeats))
    }

    /// Whether both have the same instructions where they spend most of their time.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_shared = |block: &Block| other.blocks().any(|it| it.operations == block.operations);
        self.share(is_shared) > 1.0 - MUCH
    }

    /// How `after` differs from this, the likeliest cause of a gain first. `place` is the subject of each
    /// sentence.
    pub fn changes(&self, after: &Self, place: &str) -> Vec<Reason> {
        if self.0.is_empty() || after.0.is_empty() {
            return Vec::new();
        }
        let changes = [
            (ReasonKind::Vectors, self.vectors(after)),
            (ReasonKind::Division, self.division(after)),
            (ReasonKind::Instruction, self.instructions(after)),
            (ReasonKind::Branches, self.branches(after)),
            (ReasonKind::Dispatch, self.dispatch(after)),
            (ReasonKind::Unrolled, self.unrolling(after)),
            (ReasonKind::Registers, self.registers(after)),
            (ReasonKind::Layout, self.layout(after)),
        ];
        let found = changes.into_iter().filter_map(|(kind, change)| Some((kind, change?)));
        found.map(|(kind, change)| Reason::new(kind, format!("{place} {change}"))).collect()
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.0.iter().map(|(_, block, _)| block)
    }

    /// The mean of a measure over the blocks, each counted by its time.
    fn mean(&self, measure: impl Fn(&Block) -> f64) -> f64 {
        self.0.iter().map(|(_, block, share)| share * measure(block)).sum()
    }

    fn share(&self, holds: impl Fn(&Block) -> bool) -> f64 {
        self.mean(|block| f64::from(holds(block)))
    }

    /// The share of the time in blocks that have such an instruction.
    fn share_with(&self, is_wanted: impl Fn(&Operation) -> bool) -> f64 {
        self.share(|block| block.operations.iter().any(&is_wanted))
    }

    /// The widest vectors that much of the time goes on.
    fn lanes(&self) -> Option<Lanes> {
        let width = |block: &Block| lanes_of(block).map(|lanes| lanes.width);
        let widths = BTreeSet::from_iter(self.blocks().filter_map(width));
        let widest =
            widths.into_iter().rfind(|&it| self.share(|block| width(block) >= Some(it)) >= MUCH)?;
        self.blocks().filter_map(lanes_of).find(|lanes| lanes.width == widest)
    }

    fn vectors(&self, after: &Self) -> Option<String> {
        let (then, now) = (self.lanes(), after.lanes());
        let Lanes { each, are_real, .. } = now.or(then)?;
        let [then, now] = [then, now].map(|it| it.map_or(1, |lanes| lanes.width / each));
        let values = match (are_real, each) {
            (true, 4) => "floats".into(),
            (true, _) => "doubles".into(),
            (false, 1) => "bytes".into(),
            (false, _) => format!("{}-bit integers", 8 * each),
        };
        match (then, now) {
            _ if then == now => None,
            (1, _) => Some(format!("now takes {now} {values} at a time, not one")),
            (_, 1) => Some(format!("now takes its {values} one at a time, not {then}")),
            _ => Some(format!("now takes {now} {values} at a time, not {then}")),
        }
    }

    fn division(&self, after: &Self) -> Option<String> {
        let divides = |it: &Operation| it.name.trim_start_matches('i').starts_with("div");
        (self.share_with(divides) >= MUCH && after.share_with(divides) < LITTLE)
            .then(|| "no longer divides".into())
    }

    fn instructions(&self, after: &Self) -> Option<String> {
        let is_new = |start: &&str| {
            let is_it =
                |it: &Operation| it.name.starts_with(start) && !it.name.starts_with("pextr");
            after.share_with(is_it) >= MUCH && self.share_with(is_it) < LITTLE
        };
        let new = Vec::from_iter(SPECIAL.into_iter().filter(is_new).map(|it| format!("`{it}`")));
        (!new.is_empty()).then(|| format!("now uses the processor's {}", new.join(" and ")))
    }

    fn branches(&self, after: &Self) -> Option<String> {
        let selects = |it: &Operation| {
            ["cmov", "set", "sbb", "adc", "blend", "mins", "maxs"]
                .iter()
                .any(|start| it.name.starts_with(start))
        };
        let branches = |code: &Self| code.share(|block| block.exit == Exit::Branches);
        let length = |code: &Self| code.mean(|block| block.operations.len() as f64);
        let has_turned = |from: &Self, to: &Self| {
            to.share_with(selects) >= from.share_with(selects) + MUCH
                && (branches(from) >= branches(to) + MUCH || length(to) >= 1.5 * length(from))
        };
        match () {
            () if has_turned(self, after) => {
                Some("now selects a value where it used to branch".into())
            }
            () if has_turned(after, self) && after.lanes().is_none() => {
                Some("now branches where it used to compute both values and select one".into())
            }
            () => None,
        }
    }

    fn dispatch(&self, after: &Self) -> Option<String> {
        let jumps = |code: &Self| code.blocks().filter(|it| it.exit == Exit::Dispatches).count();
        let (then, now) = (jumps(self), jumps(after));
        (then > 0 && now >= 3 * then).then(|| {
            format!("now dispatches from {now} jumps, not {then}, so each is better predicted")
        })
    }

    /// Unrolling repeats a loop's commonest instruction, and nearly all of the others too.
    fn unrolling(&self, after: &Self) -> Option<String> {
        let hottest = |code: &Self| {
            let (_, block, share) = code.0.first()?;
            let mut counts = BTreeMap::<String, usize>::new();
            let working = block
                .operations
                .iter()
                .filter(|it| !it.name.starts_with("mov") && !it.name.starts_with('j'));
            working.for_each(|it| *counts.entry(it.name.clone()).or_default() += 1);
            (block.exit == Exit::Repeats && *share >= MUCH).then_some(counts)
        };
        let (then, now) = (hottest(self)?, hottest(after)?);
        let factor = then.iter().filter_map(|(name, count)| Some(now.get(name)? / count)).max()?;
        let size = |counts: &BTreeMap<String, usize>| counts.values().sum::<usize>();
        (factor >= 2 && 2 * size(&now) >= 3 * size(&then))
            .then(|| format!("is unrolled, and does about {factor} times as much in each turn"))
    }

    fn registers(&self, after: &Self) -> Option<String> {
        let on_stack = |block: &Block| {
            let count = block.operations.iter().filter(|it| it.uses_stack).count();
            100.0 * count as f64 / block.operations.len() as f64
        };
        let (then, now) = (self.mean(on_stack), after.mean(on_stack));
        (then >= now + 10.0).then(|| {
            format!("keeps more in registers: {now:.0}% of its hot instructions use the stack, not {then:.0}%")
        })
    }

    fn layout(&self, after: &Self) -> Option<String> {
        let (then, now) = (self.cache_lines(), after.cache_lines());
        (then >= 16 && 4 * now <= 3 * then)
            .then(|| format!("has its hot instructions in {now} cache lines, not {then}"))
    }

    /// How many hold the blocks with nine tenths of the time.
    fn cache_lines(&self) -> usize {
        let (mut lines, mut covered) = (BTreeSet::new(), 0.0);
        for (file, Block { offsets, .. }, share) in &self.0 {
            if covered < 0.9 {
                let own = offsets.start / CACHE_LINE..offsets.end.div_ceil(CACHE_LINE);
                lines.extend(own.map(|line| (file, line)));
            }
            covered += share;
        }
        lines.len()
    }
}

/// The vectors that most of a block's arithmetic is on; `None` if that is on single values.
fn lanes_of(block: &Block) -> Option<Lanes> {
    let computes = |it: &&Operation| !NO_ARITHMETIC.iter().any(|start| it.name.starts_with(start));
    let mut counts = BTreeMap::<Option<Lanes>, usize>::new();
    for operation in block.operations.iter().filter(computes) {
        let is_scalar_real = operation.name.ends_with("ss") || operation.name.ends_with("sd");
        if operation.lanes.is_some() || is_scalar_real {
            *counts.entry(operation.lanes).or_default() += 1;
        }
    }
    // A loop that only copies or masks its data has no arithmetic to tell the size of its values.
    let moved = || {
        let widths = block.operations.iter().filter_map(|it| Some(it.lanes?.width));
        let width = widths.max().filter(|_| block.exit == Exit::Repeats && counts.is_empty())?;
        Some(Lanes { width, each: 1, are_real: false })
    };
    counts.iter().max_by_key(|(_, count)| **count).and_then(|(lanes, _)| *lanes).or_else(moved)
}
