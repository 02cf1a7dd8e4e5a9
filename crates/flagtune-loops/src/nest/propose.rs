//! From the loops around a hot one to its best legal rewrites.

use super::buffer::{Buffers, Role};
use super::cost::{Costs, Sizes};
use super::dependence::{Carried, Dependences};
use super::find::Quest;
use super::model::Model;
use super::plan::{Method, Plan, Planner};
use super::rewrite::{Rewrite, Size, Transformation};
use super::schedule::{Schedule, is_blocked};
use super::write::{Design, Written};
use crate::poly::{End, Poly};
use crate::proof::{Prover, Ranges};
use crate::refusal::{Proved, refuse};
use crate::region::{Region, Site};
use crate::syntax::{Id, Node};
use crate::walk::Shape;

/// A loop with fewer iterations than this is not worth blocking along a vector.
const FEWEST_LANES: i128 = 8;

/// A rewrite that the cost model puts below this is not worth a build.
const LEAST_PROMISE: f64 = 0.8;

/// Deep nests have hundreds of plans, and a proof takes milliseconds.
const ATTEMPTS_FOR_EACH_FAMILY: usize = 10;

pub(super) struct Setting<'a, 'u> {
    pub quest: &'a Quest<'a>,
    pub arguments: &'a [(&'u Node, &'u Node)],
    pub hot: &'u Node,
}

pub(super) struct Proposals {
    pub rewrites: Vec<Rewrite>,
    pub obstacle: Option<String>,
}

/// A plan that is yet to be proved.
struct Idea<'a> {
    root: usize,
    plan: Plan,
    costs: &'a Costs<'a>,
    /// The cheapest first.
    sizes: Vec<(f64, Sizes)>,
    predicted: f64,
}

impl<'u> Setting<'_, 'u> {
    /// `roots` are the loops around the hot one, the outermost first. Each is tried as a nest.
    pub fn propose(&self, roots: Vec<(Site<'u, 'u>, &'u Node)>) -> Proposals {
        let walked =
            Vec::from_iter(roots.into_iter().map(|(site, root)| Region::of_nest(site, root)));
        let models =
            Vec::from_iter(walked.iter().map(|it| self.model(it.as_ref().map_err(Clone::clone)?)));
        let planners = Vec::from_iter(
            models.iter().flatten().map(|(model, dependences)| self.planner(model, dependences)),
        );
        let costs = Vec::from_iter(planners.iter().map(|it| Costs::new(it, self.quest.machine)));
        let mut ideas = Vec::new();
        for (root, (planner, costs)) in planners.iter().zip(&costs).enumerate() {
            let original = costs.as_written();
            let plans = planner.plans().into_iter().chain([planner.tidy()]);
            ideas.extend(plans.map(|plan| {
                let sizes = costs.rank(&plan);
                Idea { root, predicted: original / sizes[0].0, plan, costs, sizes }
            }));
        }
        ideas.retain(|it| it.predicted >= LEAST_PROMISE);
        ideas.sort_by(|a, b| b.predicted.total_cmp(&a.predicted));

        let (mut rewrites, mut families, mut hindrance) = (Vec::new(), Vec::new(), None);
        let mut attempts = ATTEMPTS_FOR_EACH_FAMILY.saturating_mul(self.quest.most_families);
        for idea in &ideas {
            let (planner, plan) = (&planners[idea.root], &idea.plan);
            let family = family(planner, plan);
            // The model cannot tell what a compiler makes of the loops as they are.
            let is_simple = !matches!(plan.method, Method::Block { .. });
            let has_room = families.contains(&family) || families.len() < self.quest.most_families;
            let is_repeated = plan.method == Method::Tidy
                && families.contains(&family)
                && !self.quest.assumptions.may_use_threads;
            if is_repeated || !is_simple && (!has_room || attempts == 0) {
                continue;
            }
            attempts = attempts.saturating_sub(1);
            match self.prove(planner, idea) {
                Ok(found) if found.is_empty() => {}
                Ok(found) => {
                    let known = families.iter().position(|it| *it == family);
                    families.extend(known.is_none().then_some(family));
                    let family = known.unwrap_or(families.len() - 1);
                    rewrites.extend(found.into_iter().map(|it| Rewrite { family, ..it }));
                }
                Err(why) => drop(hindrance.get_or_insert(why)),
            }
        }
        let refusal = models.iter().rev().find_map(|it| it.as_ref().err());
        let obstacle = match (refusal, hindrance) {
            (Some(refusal), _) if planners.len() < 2 => Some(refusal.clone()),
            (_, Some(why)) if rewrites.iter().all(|it: &Rewrite| it.predicted < 1.2) => Some(why),
            _ => None,
        };
        Proposals { rewrites, obstacle }
    }

    fn model<'r>(
        &self,
        (region, shape): &'r (Region<'r, 'u>, Shape<'u>),
    ) -> Proved<(Model<'r, 'u>, Dependences<'r, 'u>)> {
        let mut model = Model::new(region, shape)?;
        let dependences = Dependences::of(&mut model)?;
        self.quest.assumptions.keep_results(region, true)?;
        if self.planner(&model, &dependences).hot().next().is_none() {
            refuse!("the hot loop has no statement of its own to move");
        }
        Ok((model, dependences))
    }

    fn planner<'a, 'r>(
        &self,
        model: &'a Model<'r, 'u>,
        dependences: &'a Dependences<'r, 'u>,
    ) -> Planner<'a, 'r, 'u> {
        let around = model
            .shape
            .loops
            .iter()
            .rfind(|it| it.node.descendants().any(|it| it.id == self.hot.id));
        let counter = around.unwrap_or(&model.shape.loops[0]).header.counter;
        Planner { model, dependences, chain: model.chain(counter) }
    }

    /// The rewrites that carry out a plan: with and without hints, and with threads.
    fn prove(&self, planner: &Planner, idea: &Idea) -> Proved<Vec<Rewrite>> {
        let mut refusal = None;
        for schedule in planner.schedules(&idea.plan) {
            let carried = planner.dependences.check(planner.model, &schedule);
            match carried.and_then(|carried| self.rewrites(planner, idea, &schedule, &carried)) {
                Ok(rewrites) => return Ok(rewrites),
                Err(why) => refusal = Some(why),
            }
        }
        refusal.map_or(Ok(Vec::new()), Err)
    }

    fn rewrites(
        &self,
        planner: &Planner,
        idea: &Idea,
        schedule: &Schedule,
        carried: &Carried,
    ) -> Proved<Vec<Rewrite>> {
        let (model, plan) = (planner.model, &idea.plan);
        let vector = match plan.method {
            Method::Block { vector, .. } => Some(vector),
            _ => None,
        };
        let mut prover = model.prover.clone();
        let ranges = model.ranges(&planner.chain);
        let is_long = |counter: usize, prover: &mut Prover| {
            let (own, mut ranges) = (Poly::counter(counter), Ranges::over(&ranges, prover));
            let length = ranges.extreme(&own, End::Most).zip(ranges.extreme(&own, End::Least));
            length.is_some_and(|(most, least)| {
                ranges.facts.assume(&(most - &least + 1 - FEWEST_LANES))
            })
        };
        if !prover.require_reached(&ranges) || !vector.is_none_or(|it| is_long(it, &mut prover)) {
            return Ok(Vec::new());
        }

        let is_hot = |place: &usize| planner.hot().any(|it| it == schedule[*place].statement);
        let is_main = |place: &usize| {
            let counters = schedule[*place].levels.iter().map(|it| it.counter);
            vector.is_none() || counters.eq(plan.order.iter().map(|it| it.counter))
        };
        let main = Vec::from_iter(schedule.all().filter(is_hot).filter(is_main));
        // Of a loop that is peeled, the middle part is the hot one.
        let is_middle = |place: &&usize| {
            let limits =
                |it: usize| schedule[it].levels.last().map_or(&[][..], |level| &level.limits);
            limits(**place).iter().all(|it| model.edges(&planner.chain).contains(it))
        };
        let Some(&hot) = main.iter().rfind(is_middle).or(main.last()) else {
            return Ok(Vec::new());
        };
        let mut buffers = Buffers::new(model, schedule, vector, prover)?;
        if let Some(vector) = vector.filter(|_| plan.packs) {
            main.iter().for_each(|place| buffers.pack(*place, vector));
        }
        let panels = Vec::from_iter(
            buffers.all.iter().filter(|it| it.role == Role::Panel).map(|it| it.depth),
        );
        if plan.packs && panels.is_empty() {
            return Ok(Vec::new());
        }

        // All threads read one panel, so it must be filled before they start.
        let levels = &schedule[hot].levels;
        let threaded = (panels.into_iter().max().unwrap_or(0)..levels.len()).find(|depth| {
            let is_lane = is_blocked(&levels[..*depth], levels[*depth].counter);
            !is_lane
                && levels[*depth].only_value.is_none()
                && schedule.item_around(hot, *depth).all(|it| !carried[it].contains(depth))
        });
        let threaded = threaded.filter(|_| self.may_use_threads(model));
        // A compiler sees all of an unrolled block, and needs no hint.
        let hints = if plan.is_unrolled { &[false][..] } else { &[true, false] };
        let forms =
            hints.iter().map(|it| (*it, None)).chain(threaded.map(|it| (hints[0], Some(it))));
        let mut rewrites: Vec<Rewrite> = Vec::new();
        for (has_hints, threaded) in forms {
            let (buffers, prover, arguments) =
                (&buffers.all, buffers.prover.clone(), self.arguments);
            let design = Design {
                model,
                plan,
                schedule,
                carried,
                buffers,
                hot,
                arguments,
                has_hints,
                threaded,
            };
            let written = design.write(prover)?;
            if !written.transformations.is_empty()
                && rewrites.iter().all(|it| it.edit != written.edit)
            {
                rewrites.extend(sized(&design, idea, written));
            }
        }
        Ok(rewrites)
    }

    /// `errno` and thread-local variables would be each thread's own, and `-fopenmp` would wake any
    /// pragmas that the source has.
    fn may_use_threads(&self, model: &Model) -> bool {
        let (assumptions, index, trace) =
            (self.quest.assumptions, model.index(), &model.region.trace);
        let mut variables =
            trace.accesses.iter().flat_map(|it| it.node.descendants()).filter_map(Node::named);
        assumptions.may_use_threads
            && (trace.failures.is_empty() || !assumptions.errno_must_stay)
            && !variables.any(|it| index.declaration(it.id).is_some_and(|it| !it.tls.is_empty()))
            && !["omp", "_OPENMP"].iter().any(|word| index.has_word(word))
    }
}

/// What tells plans apart that are more than a detail apart. Loops go by their nodes, since each root
/// numbers their counters in its own way.
fn family(planner: &Planner, plan: &Plan) -> (u8, [Option<Id>; 2], bool, bool) {
    let id = |counter: usize| Some(planner.model.counted(counter).node.id);
    let (method, loops) = match plan.method {
        Method::Tidy => (0, [None, None]),
        Method::Distribute => (1, [None, None]),
        Method::Interchange(inner) => (2, [id(planner.chain[0]), id(inner)]),
        Method::Block { vector, jammed } => (3, [id(vector), jammed.and_then(id)]),
        Method::Skew => (4, [id(planner.chain[0]), None]),
    };
    (method, loops, plan.packs, plan.is_unrolled)
}

/// With the cheapest sizes that the stack has room for.
fn sized(design: &Design, idea: &Idea, written: Written) -> Option<Rewrite> {
    let Written { edit, sizes: names, transformations, is_guarded } = written;
    let on_stack = design.buffers.iter().filter(|it| it.role != Role::Panel);
    let arrays = on_stack.map(|buffer| {
        let sizes = buffer
            .dimensions
            .iter()
            .filter_map(|it| names.keys().position(|own| *own == it.counter));
        (design.model.index().bytes(&buffer.node.ty), sizes.collect())
    });
    let predicted =
        idea.predicted * if transformations.contains(&Transformation::Threads) { 2.0 } else { 1.0 };
    let line = design.model.region.source().line(edit.span.start);
    let bare = Rewrite {
        family: 0,
        line,
        transformations,
        predicted,
        is_guarded,
        sizes: Vec::new(),
        edit,
        arrays: arrays.collect(),
    };
    let mut all = idea.sizes.iter().map(|(_, values)| {
        let sizes = names.iter().map(|(counter, name)| Size {
            name: name.clone(),
            value: values[counter] as u64,
            choices: idea
                .costs
                .choices(&idea.plan, *counter)
                .into_iter()
                .map(|it| it as u64)
                .collect(),
        });
        Rewrite { sizes: sizes.collect(), ..bare.clone() }
    });
    all.find(Rewrite::fits_the_stack)
}
