//! A rough count of the cycles that one round of the hot loop takes under a plan.
//!
//! It only ranks plans and picks their first sizes. Measurement does the rest.

use std::collections::{BTreeMap, BTreeSet};

use super::interior::interior;
use super::plan::{Method, Plan, Planner};
use super::schedule::{Kind, is_blocked};
use crate::place::{Root, Step};
use crate::poly::{Atom, Poly};
use crate::walk::Access;

/// What a loop whose length is known only at run time is taken to run, unless it slides over another.
const USUAL_TRIPS: f64 = 512.0;
const WINDOW_TRIPS: f64 = 8.0;

const CACHE_LINE: f64 = 64.0;

/// The bytes that come into each level of the cache in a cycle.
const BANDWIDTHS: [f64; 2] = [64.0, 16.0];

/// The cycles from one update of a sum to the next.
const LATENCY: f64 = 3.0;

/// The processor that the code is for.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The width of a vector register.
    pub vector_bytes: u64,
    /// The sizes of the first two levels of the data cache.
    pub cache_bytes: [u64; 2],
}

/// The number of values in each block, by counter.
pub(super) type Sizes = BTreeMap<usize, i128>;

/// How an access moves as one counter advances.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Walk {
    Still,
    Along,
    Across,
}

struct Stream {
    walks: BTreeMap<usize, Walk>,
    bytes: f64,
    is_write: bool,
    /// It is a variable, and so in a register unless it is expanded.
    is_private: bool,
    /// No earlier stream goes through the same memory.
    is_first: bool,
}

pub(super) struct Costs<'a> {
    machine: Machine,
    planner: &'a Planner<'a, 'a, 'a>,
    streams: Vec<Stream>,
    trips: BTreeMap<usize, f64>,
    operations: f64,
    has_inner_loops: bool,
    /// Whether a hot statement reads what it wrote to another element, as in a table of costs.
    recurs_in_memory: bool,
    /// The counters along which the hot statements depend on each other.
    serial: Vec<usize>,
    /// The counters along which some result of the nest is not written side by side.
    scattered: Vec<usize>,
    /// The counters whose first and last blocks have tests for the edges.
    edged: BTreeSet<usize>,
}

pub(super) fn walk(access: &Access, counter: usize) -> Walk {
    let slope =
        |index: &Poly| interior(index).0.split(&Atom::Counter(counter)).and_then(|it| it.0.value());
    let steps = &access.place.steps;
    let mut walks = steps.iter().enumerate().map(|(position, step)| match step {
        Step::Index { at: Some(at), .. } if !at.counters().contains(&counter) => Walk::Still,
        Step::Index { at: Some(at), .. }
            if position + 1 == steps.len() && matches!(slope(at), Some(-1 | 1)) =>
        {
            Walk::Along
        }
        Step::Index { .. } => Walk::Across,
        _ => Walk::Still,
    });
    walks.find(|walk| *walk != Walk::Still).unwrap_or(Walk::Still)
}

impl<'a> Costs<'a> {
    pub fn new(planner: &'a Planner, machine: Machine) -> Self {
        let (model, chain) = (planner.model, &planner.chain);
        let statements =
            model.shape.statements.iter().enumerate().filter(|(_, it)| it.loops == *chain);
        let mut accesses =
            Vec::from_iter(statements.clone().flat_map(|(it, _)| model.accesses(it)));
        accesses.sort_by_key(|it| (it.place.plain(), !it.is_write));
        accesses.dedup_by_key(|it| it.place.plain());
        let mut streams: Vec<(&Root, Stream)> = Vec::new();
        for access in &accesses {
            let root = &access.place.root;
            let declaring = model.declaring(root).filter(|_| access.place.is_private());
            let loops = declaring.map(|it| &model.statement(it).loops);
            if loops.is_some_and(|it| it == chain || !access.is_write)
                || access.place.is_fixed() && !access.is_write
            {
                continue;
            }
            let walks = BTreeMap::from_iter(chain.iter().map(|&counter| match loops {
                Some(loops) => {
                    (counter, if loops.contains(&counter) { Walk::Along } else { Walk::Still })
                }
                None => (counter, walk(access, counter)),
            }));
            let is_first = !streams.iter().any(|(other, it)| *other == root && it.walks == walks);
            let (bytes, is_write) = (model.index().bytes(&access.node.ty) as f64, access.is_write);
            streams.push((
                root,
                Stream { walks, bytes, is_write, is_private: loops.is_some(), is_first },
            ));
        }

        let indices =
            Vec::from_iter(accesses.iter().flat_map(|it| it.place.indices()).map(interior));
        let slides = |counter: usize| {
            let slope = |index: &Poly, it: usize| index.split(&Atom::Counter(it)).map(|it| it.0);
            indices.iter().any(|(index, _)| {
                let own = slope(index, counter).filter(|it| *it != Poly::default());
                let mut outer = index.counters().into_iter().filter(|it| *it < counter);
                own.is_some_and(|own| {
                    outer.any(|it| [own.clone(), -&own].map(Some).contains(&slope(index, it)))
                })
            })
        };
        let trips = chain.iter().map(|&counter| {
            let [low, high] = &model.region.trace.counters[counter].bounds;
            let guess = if slides(counter) && (high.clone() - low).is_fixed() {
                WINDOW_TRIPS
            } else {
                USUAL_TRIPS
            };
            (counter, (high.clone() - low).value().map_or(guess, |it| it.max(1) as f64))
        });
        let operations: usize = statements.clone().map(|(_, it)| it.operations).sum();
        let mut nodes = statements.flat_map(|(_, it)| it.nodes).flat_map(|it| it.descendants());
        let limits = model.domain(chain).split_off(2 * chain.len());
        let results = model.prover.writes();
        let is_hot = |statement| planner.hot().any(|it| it == statement);
        let serial = Vec::from_iter(
            chain.iter().copied().filter(|it| planner.dependences.is_serial(*it, is_hot)),
        );
        let is_read_elsewhere = |write: &Access| {
            accesses.iter().any(|it| !it.is_write && it.place.root == write.place.root)
        };
        Self {
            machine,
            planner,
            trips: trips.collect(),
            operations: operations.max(accesses.len()).min(operations + 4) as f64,
            has_inner_loops: nodes.any(|it| it.is_loop()),
            recurs_in_memory: serial.len() == chain.len()
                && accesses.iter().any(|it| it.is_write && is_read_elsewhere(it)),
            serial,
            scattered: chain
                .iter()
                .copied()
                .filter(|it| results.iter().any(|write| walk(write, *it) == Walk::Across))
                .collect(),
            edged: model.edges(chain).iter().chain(&limits).flat_map(Poly::counters).collect(),
            streams: streams.into_iter().map(|(_, stream)| stream).collect(),
        }
    }

    /// How many of the hot loop's values fit in a vector.
    fn lanes(&self) -> f64 {
        let written = self.streams.iter().filter(|it| it.is_write).map(|it| it.bytes);
        self.machine.vector_bytes as f64 / written.fold(4.0, f64::max)
    }

    /// The sizes that a counter's blocks may have under the plan.
    pub fn choices(&self, plan: &Plan, counter: usize) -> Vec<i128> {
        let choices: &[i128] = match (plan.method, plan.is_unrolled) {
            (Method::Block { vector, .. }, true) if vector == counter => {
                &[4, 8, 16, 24, 32, 48, 64]
            }
            (Method::Block { jammed: Some(jammed), .. }, true) if jammed == counter => {
                &[2, 4, 6, 8]
            }
            (Method::Block { jammed: Some(jammed), .. }, false) if jammed == counter => {
                &[2, 4, 8, 16, 32, 64]
            }
            (Method::Skew, true) => &[2, 3, 4, 6, 8],
            (Method::Skew, false) => &[2, 4, 8, 16],
            _ => &[16, 32, 64, 128, 256, 512, 1024],
        };
        let [low, high] = &self.planner.model.region.trace.counters[counter].bounds;
        let length = (high.clone() - low).value().unwrap_or(i128::MAX).max(1);
        let mut choices = Vec::from_iter(choices.iter().map(|it| length.min(*it)));
        choices.dedup();
        choices
    }

    /// The cycles of the loops as they are. Tests for the edges keep those from being vectorised.
    pub fn as_written(&self) -> f64 {
        let is_edged = self.planner.chain.last().is_some_and(|it| self.edged.contains(it));
        self.cycles(&self.planner.tidy(), &Sizes::new())
            + if is_edged { self.operations / 2.0 } else { 0.0 }
    }

    /// Every combination of sizes with its cost, the cheapest first.
    pub fn rank(&self, plan: &Plan) -> Vec<(f64, Sizes)> {
        let mut all = vec![Sizes::new()];
        for level in plan.order.iter().filter(|it| it.kind == Kind::Blocks) {
            let choices = self.choices(plan, level.counter);
            let with = |sizes: &Sizes, size| {
                sizes.clone().into_iter().chain([(level.counter, size)]).collect()
            };
            all = all
                .iter()
                .flat_map(|sizes| choices.iter().map(move |size| with(sizes, *size)))
                .collect();
        }
        let mut ranked =
            Vec::from_iter(all.into_iter().map(|sizes| (self.cycles(plan, &sizes), sizes)));
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked
    }

    fn cycles(&self, plan: &Plan, sizes: &Sizes) -> f64 {
        let size = |counter: usize| {
            sizes.get(&counter).map_or(f64::INFINITY, |it| *it as f64).min(self.trips[&counter])
        };
        let (vector, jammed) = match plan.method {
            Method::Block { vector, jammed } => (vector, jammed),
            Method::Skew if plan.is_unrolled => {
                (plan.order[2].counter, Some(plan.order[0].counter))
            }
            _ => (plan.order[plan.order.len() - 1].counter, None),
        };
        let is_serial = |counter| self.serial.contains(&counter);
        let is_vector = !is_serial(vector) && !self.has_inner_loops;
        let width = match plan.method {
            Method::Distribute => 2.0,
            _ if is_vector => self.lanes().min(size(vector)),
            _ => 1.0,
        };
        let jam = jammed.map_or(1.0, size);
        let vectors = (size(vector) / width).ceil();
        let width = size(vector) / vectors;

        let around = plan.order.iter().rfind(|it| {
            it.counter != vector && Some(it.counter) != jammed || it.kind == Kind::Blocks
        });
        let sum = around.map(|it| it.counter).filter(|it| plan.is_unrolled && is_serial(*it));
        let is_held =
            |it: &Stream| it.is_write && sum.is_some_and(|sum| it.walks[&sum] == Walk::Still);
        let shares = |it: &Stream| {
            if jammed.is_some_and(|jammed| it.walks[&jammed] == Walk::Still) { jam } else { 1.0 }
        };
        let held: f64 =
            self.streams.iter().filter(|it| is_held(it)).map(|it| vectors * jam / shares(it)).sum();
        let registers = if self.machine.vector_bytes >= 64 { 32.0 } else { 16.0 };
        let fits = held + vectors.min(jam) + 2.0 <= registers;
        let moving = self.streams.iter().filter(|it| !(fits && is_held(it))).map(|stream| {
            let cycles = match stream.walks[&vector] {
                Walk::Still => 0.5 / size(vector),
                Walk::Across if !self.is_packed(plan, stream, vector) && !is_held(stream) => 0.6,
                _ => 0.5 / width,
            };
            let is_shared = plan.is_unrolled && (fits || held == 0.0);
            cycles * if stream.is_write { 3.0 } else { 1.0 }
                / if is_shared { shares(stream) } else { 1.0 }
        });
        let chains = match (is_serial(vector), sum) {
            (true, _) => jam,
            (false, Some(_)) => size(vector) * jam,
            (false, None) => f64::INFINITY,
        };
        let latency = if self.recurs_in_memory { 4.0 * LATENCY } else { LATENCY };
        let bounds = [self.operations / 2.0 / width, moving.sum(), latency / chains];
        let ragged: f64 =
            sizes.keys().map(|it| self.ragged(*it, size(*it), plan.is_unrolled)).sum();
        let busiest = bounds.into_iter().fold(0.0, f64::max);
        let starting = if plan.is_unrolled { 1.0 / jam } else { 6.0 } / size(vector);
        // Compilers find the vectors in an unrolled block by following its results to memory.
        let scatters = if plan.is_unrolled && self.scattered.contains(&vector) { 1.5 } else { 1.0 };
        (0.7 * busiest + 0.3 * bounds.iter().sum::<f64>() + starting) * scatters * (1.0 + ragged)
            + self.misses(plan, sizes, vector)
    }

    /// What the blocks that are not whole add to the time, as a share of it.
    fn ragged(&self, counter: usize, size: f64, is_unrolled: bool) -> f64 {
        let trips = self.trips[&counter];
        let left = if trips == USUAL_TRIPS { size / 2.0 } else { trips % size };
        let edges = if self.edged.contains(&counter) { 8.0 * size } else { 0.0 };
        if is_unrolled { (left + edges) / trips } else { 0.0 }
    }

    fn is_packed(&self, plan: &Plan, stream: &Stream, vector: usize) -> bool {
        let is_reused = stream.walks.values().any(|walk| *walk == Walk::Still);
        plan.packs && !stream.is_write && is_reused && stream.walks[&vector] != Walk::Still
    }

    /// The cycles spent on filling each cache, from the most loops whose data fit in it.
    fn misses(&self, plan: &Plan, sizes: &Sizes, vector: usize) -> f64 {
        let mut extents = BTreeMap::from_iter(self.trips.keys().map(|it| (*it, 1.0)));
        let mut order = Vec::from_iter(plan.order.iter().rev());
        if plan.method == Method::Skew && !plan.is_unrolled {
            order.swap(plan.order.len() - 3, plan.order.len() - 2);
        }
        let mut traffic = [f64::INFINITY; 2];
        for (number, level) in order.into_iter().enumerate() {
            let is_lane = level.kind == Kind::Points && is_blocked(&plan.order, level.counter);
            let most = if is_lane { sizes[&level.counter] as f64 } else { f64::INFINITY };
            let inner = self.footprint(plan, &extents, vector);
            extents.insert(level.counter, self.trips[&level.counter].min(most));
            let each = self.footprint(plan, &extents, vector) / extents.values().product::<f64>();
            for (traffic, bytes) in traffic.iter_mut().zip(self.machine.cache_bytes) {
                // What one round of a loop touches must stay until the next round.
                if number == 0 || inner <= 0.75 * bytes as f64 {
                    *traffic = each.min(*traffic);
                }
            }
        }
        traffic.into_iter().zip(BANDWIDTHS).map(|(bytes, bandwidth)| bytes / bandwidth).sum()
    }

    fn footprint(&self, plan: &Plan, extents: &BTreeMap<usize, f64>, vector: usize) -> f64 {
        let bytes = self.streams.iter().filter(|it| it.is_first && !it.is_private).map(|stream| {
            let along = |wanted| {
                stream.walks.iter().filter(move |it| *it.1 == wanted).map(|it| extents[it.0])
            };
            let row = stream.bytes * (1.0 + along(Walk::Along).map(|it| it - 1.0).sum::<f64>());
            // A short piece of a row wastes part of a line at each end.
            let waste =
                if self.is_packed(plan, stream, vector) { 0.0 } else { CACHE_LINE - stream.bytes };
            (row + waste) * along(Walk::Across).product::<f64>()
        });
        bytes.sum()
    }
}
