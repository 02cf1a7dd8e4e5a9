//! Grows one tree.
//!
//! A node carries a histogram of only the bins that can still split it. The smaller child's comes
//! from its rows and the larger's by subtraction, so a row is read again only when its node halves.

use std::ops::{AddAssign, Range, Sub};

use rand::Rng;

use super::bins::{Bin, Bins, Side};
use super::{Node, Split};
use crate::vector::Scale;

/// Gains this close differ only by rounding.
const TIE: f64 = 1e-9;

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Total {
    weight: f64,
    sum: f64,
}

impl AddAssign for Total {
    fn add_assign(&mut self, other: Total) {
        *self = Total { weight: self.weight + other.weight, sum: self.sum + other.sum };
    }
}

impl Sub for Total {
    type Output = Total;

    fn sub(self, other: Total) -> Total {
        Total { weight: self.weight - other.weight, sum: self.sum - other.sum }
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    bin: u32,
    run: u32,
    weight: f64,
    sum: f64,
}

/// A node yet to be split.
struct Open {
    node: usize,
    /// Its part of `Grower::rows`.
    rows: Range<usize>,
    total: Total,
    is_pure: bool,
    /// Its histogram is `Grower::entries` from here up to that of the next open node.
    histogram: usize,
}

pub struct Grower<'a> {
    bins: &'a Bins,
    targets: &'a [f64],
    standardised: Vec<f64>,
    /// Each row's share of the bootstrap sample.
    sample: Vec<Total>,
    rows: Vec<u32>,
    /// A total for every bin. Stale, except for the bins of the node being split.
    scratch: Vec<Total>,
    entries: Vec<Entry>,
    smaller_entries: Vec<Entry>,
    nodes: Vec<Node>,
}

impl<'a> Grower<'a> {
    pub fn new(bins: &'a Bins, targets: &'a [f64]) -> Self {
        Grower {
            bins,
            targets,
            standardised: Scale::of(targets).apply(targets),
            sample: vec![Total::default(); targets.len()],
            rows: Vec::new(),
            scratch: vec![Total::default(); bins.bins.len()],
            entries: Vec::new(),
            smaller_entries: vec![Entry::default(); bins.bins.len()],
            nodes: Vec::new(),
        }
    }

    pub fn grow(&mut self, rng: &mut impl Rng) -> Vec<Node> {
        self.draw_sample(rng);
        let mut open = vec![self.root()];
        while let Some(parent) = open.pop() {
            let histogram = &self.entries[parent.histogram..];
            let bin = (!parent.is_pure).then(|| best_bin(histogram, parent.total, rng.random()));
            match bin.flatten() {
                Some(bin) => open.extend(self.split(&parent, &self.bins.bins[bin])),
                None => self.entries.truncate(parent.histogram),
            }
        }
        self.nodes.drain(..).collect()
    }

    fn draw_sample(&mut self, rng: &mut impl Rng) {
        let count = self.targets.len();
        self.sample.fill(Total::default());
        for _ in 0..count {
            let row = rng.random_range(0..count);
            self.sample[row] += Total { weight: 1.0, sum: self.standardised[row] };
        }
        self.rows.clear();
        self.rows.extend((0..count as u32).filter(|&row| self.sample[row as usize].weight > 0.0));
    }

    fn root(&mut self) -> Open {
        self.scratch.fill(Total::default());
        self.tally(0..self.rows.len());
        for (index, (bin, total)) in self.bins.bins.iter().zip(&self.scratch).enumerate() {
            let Total { weight, sum } = *total;
            self.entries.extend((weight > 0.0).then_some(Entry {
                bin: index as u32,
                run: bin.run,
                weight,
                sum,
            }));
        }
        self.add_node(0..self.rows.len())
    }

    fn add_node(&mut self, rows: Range<usize>) -> Open {
        let first = self.targets[self.rows[rows.start] as usize];
        let (mut total, mut excess, mut is_pure) = (Total::default(), 0.0, true);
        for &row in &self.rows[rows.clone()] {
            let (share, target) = (self.sample[row as usize], self.targets[row as usize]);
            total += share;
            excess += share.weight * (target - first);
            is_pure &= target == first;
        }
        let value = first + excess / total.weight;
        self.nodes.push(Node { value, cover: total.weight, split: None });
        Open { node: self.nodes.len() - 1, rows, total, is_pure, histogram: 0 }
    }

    fn tally(&mut self, rows: Range<usize>) {
        let scratch = &mut self.scratch[..];
        for &row in &self.rows[rows] {
            let share = self.sample[row as usize];
            self.bins.of_row[row as usize].iter().for_each(|&bin| scratch[bin as usize] += share);
        }
    }

    /// Returns the larger child, then the smaller, so that few nodes are ever open.
    fn split(&mut self, parent: &Open, bin: &Bin) -> [Open; 2] {
        let (low, high, middle) = self.partition(parent.rows.clone(), bin);
        let outside = self.add_node(middle..parent.rows.end);
        let inside = self.add_node(parent.rows.start..middle);
        self.nodes[parent.node].split =
            Some(Split { column: bin.column, low, high, outside: outside.node });

        let [mut larger, mut smaller] = if inside.rows.len() > outside.rows.len() {
            [inside, outside]
        } else {
            [outside, inside]
        };
        larger.histogram = parent.histogram;
        smaller.histogram = parent.histogram;
        if !(larger.is_pure && smaller.is_pure) {
            for entry in &self.entries[parent.histogram..] {
                self.scratch[entry.bin as usize] = Total::default();
            }
            self.tally(smaller.rows.clone());
            smaller.histogram = self.divide_histogram(&larger, &smaller);
        }
        [larger, smaller]
    }

    /// Moves the rows inside the split to the front. Returns its interval, and where they end.
    fn partition(&mut self, rows: Range<usize>, bin: &Bin) -> (f64, f64, usize) {
        let levels = &self.bins.levels[bin.column];
        let inside = match bin.side {
            Side::AtMost => 0..=bin.level,
            Side::AtLeast => bin.level..=u16::MAX,
            Side::Equal | Side::NotDefault => bin.level..=bin.level,
        };
        let mut middle = rows.start;
        for index in rows.clone() {
            let is_inside = inside.contains(&levels.of_row[self.rows[index] as usize]);
            self.rows.swap(index, middle);
            middle += usize::from(is_inside);
        }

        // A threshold lies halfway to the nearest value on the other side, in this node.
        let outside = self.rows[middle..rows.end].iter().map(|&row| levels.of_row[row as usize]);
        let range = |level: Option<u16>| levels.ranges[usize::from(level.unwrap_or(bin.level))];
        let halfway = |own: f64, other: f64| {
            Some(own.midpoint(other)).filter(|&it| it != other).unwrap_or(own)
        };
        let (low, high) = range(None);
        match bin.side {
            Side::AtMost => (f64::NEG_INFINITY, halfway(high, range(outside.min()).0), middle),
            Side::AtLeast => (halfway(low, range(outside.max()).1), f64::INFINITY, middle),
            Side::Equal | Side::NotDefault => (low, high, middle),
        }
    }

    /// Replaces the top histogram with the two children's, and returns where the smaller's starts.
    /// A bin that holds none of a child's rows, or all of them, cannot split it and is left out.
    fn divide_histogram(&mut self, larger: &Open, smaller: &Open) -> usize {
        let parent = &mut self.entries[larger.histogram..];
        let (mut in_larger, mut in_smaller) = (0, 0);
        let splits = |part: Total, whole: Total| (part.weight > 0.0) & (part.weight < whole.weight);
        for index in 0..parent.len() {
            let entry = parent[index];
            let small = self.scratch[entry.bin as usize];
            let large = Total { weight: entry.weight, sum: entry.sum } - small;
            // Written first and counted after, since a branch here would be a coin toss.
            parent[in_larger] = Entry { weight: large.weight, sum: large.sum, ..entry };
            in_larger += usize::from(splits(large, larger.total));
            self.smaller_entries[in_smaller] =
                Entry { weight: small.weight, sum: small.sum, ..entry };
            in_smaller += usize::from(splits(small, smaller.total));
        }
        self.entries.truncate(larger.histogram + in_larger);
        self.entries.extend_from_slice(&self.smaller_entries[..in_smaller]);
        larger.histogram + in_larger
    }
}

/// The bin whose split lowers the variance most. Ties are common in small nodes, and go by `salt`:
/// always taking the first would make early columns look important.
fn best_bin(histogram: &[Entry], node: Total, salt: u32) -> Option<usize> {
    let mean = node.sum / node.weight;
    let (mut best, mut bar) = (0, 0.0);
    let (mut run, mut weight, mut excess) = (u32::MAX, 0.0, 0.0);
    for entry in histogram {
        if entry.run != run {
            (run, weight, excess) = (entry.run, 0.0, 0.0);
        }
        weight += entry.weight;
        excess += entry.sum - entry.weight * mean;
        let balance = weight * (node.weight - weight);
        if excess * excess >= bar * balance && balance > 0.0 {
            let gain = excess * excess / balance;
            let lot = (entry.bin ^ salt).wrapping_mul(0x9e37_79b9) | 1;
            let ticket = u64::from(lot) << 32 | u64::from(entry.bin);
            if gain > bar * (1.0 + 2.0 * TIE) {
                (best, bar) = (ticket, gain * (1.0 - TIE));
            }
            best = best.max(ticket);
        }
    }
    (best != 0).then_some(best as u32 as usize)
}
