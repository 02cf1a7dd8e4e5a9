//! What goes around the new loops: the comment, the tests, the panels and the original loops.

use std::collections::{BTreeMap, BTreeSet};

use super::{Code, Design, Purpose, Scope, Writer};
use crate::linear::System;
use crate::nest::buffer::Role;
use crate::nest::plan::Method;
use crate::nest::rewrite::{SIZES, Transformation};
use crate::nest::schedule::Kind;
use crate::patch::Edit;
use crate::place::Place;
use crate::poly::Atom;
use crate::proof::{Order, Prover};
use crate::refusal::Proved;
use crate::style::{Style, join};

const COMMENT_WIDTH: usize = 76;

pub(in crate::nest) struct Written {
    pub edit: Edit,
    /// The name of each blocked counter's size.
    pub sizes: BTreeMap<usize, String>,
    pub transformations: BTreeSet<Transformation>,
    pub is_guarded: bool,
}

impl<'a, 'r, 'u> Design<'a, 'r, 'u> {
    pub fn write(&'a self, prover: Prover<'r, 'u>) -> Proved<Written> {
        let loops = Vec::from_iter(self.model.shape.loops.iter().map(|it| it.node));
        let mut writer = Writer {
            design: self,
            model: self.model,
            style: Style::of_loops(self.model.region, &loops),
            names: BTreeMap::new(),
            copies: Vec::new(),
            reloaded: self.reloaded(&prover),
            bounds: Vec::new(),
            has_used_hint: false,
            prover,
        };
        let known =
            System::keeping_names().and(writer.prover.guards.facts()).and(&self.schedule.facts());
        let code = writer.body(self.schedule.all(), &Scope { levels: Vec::new(), known });
        let cannot = "a macro hides a variable that must be renamed, or a new bound could overflow";
        let Code { items, mut borrows, .. } = code.ok_or(cannot)?;
        let spares = self.model.shape.spares.iter().filter(|it| borrows.remove(&*it.name));
        let spares = spares.map(|it| format!("{} {};", writer.value_type(it), it.name));
        let new = join(spares.chain(items));
        writer.frame(new)
    }

    /// The fixed values that the hot loop reads, and that only the guards show to stay the same.
    fn reloaded(&self, prover: &Prover) -> BTreeSet<Place> {
        let (model, writes) = (self.model, prover.writes());
        let reads = model
            .region
            .trace
            .accesses
            .iter()
            .filter(|it| !it.is_write && it.is_exact && it.place.is_fixed());
        let reloaded = reads.filter(|read| {
            (read.node.ty.is_arithmetic() || read.node.ty.is_pointer())
                && model.is_steady(read)
                && writes.iter().any(|write| !prover.never_meet(write, read, Order::Any))
        });
        reloaded.map(|read| read.place.plain()).collect()
    }
}

impl Writer<'_, '_, '_> {
    fn frame(mut self, new: String) -> Proved<Written> {
        let (design, region) = (self.design, self.model.region);
        let (source, root) = (region.source(), self.model.shape.loops[0].node);
        let sizes = BTreeMap::from_iter(
            design.schedule.blocked().into_iter().map(|it| (it, self.size(it))),
        );
        let enumeration =
            if sizes.is_empty() { String::new() } else { format!("enum {{ {SIZES} }};") };
        let (new, original) =
            (join([join(self.copies.clone()), new]), self.style.excerpt(region.span.clone()));
        let (tests, condition) = self.tests()?;
        let panels = Vec::from_iter(
            (0..design.buffers.len()).filter(|it| design.buffers[*it].role == Role::Panel),
        );
        let mut names: Vec<String> = panels.iter().map(|it| self.buffer_name(*it)).collect();
        let frees = join(names.iter().map(|name| format!("__builtin_free({name});")));
        let allocations = panels.iter().map(|it| self.allocation(*it, condition.as_deref()));
        let allocations =
            allocations.collect::<Option<Vec<_>>>().ok_or("a panel's size cannot be computed")?;
        names.extend(condition.filter(|_| panels.is_empty()));

        let settings = root.start().into_iter().flat_map(|(_, settings)| settings);
        let settings =
            settings.map(|it| Some(format!("{};", source.text(region.trace.own_text.span(it)?))));
        let settings =
            settings.collect::<Option<Vec<_>>>().ok_or("a macro starts the outermost loop")?;
        let is_guarded = !names.is_empty();
        let is_simple = tests.is_empty()
            && panels.is_empty()
            && settings.is_empty()
            && region.site.block.is("CompoundStmt");
        let code = match (is_guarded, is_simple) {
            (true, true) => self.style.either(&names[0], &join([enumeration, new]), &original),
            (true, false) => {
                let choice = self.style.either(&names.join(" && "), &new, &original);
                self.style.block(
                    "",
                    &join([enumeration, join(settings), tests, join(allocations), choice, frees]),
                )
            }
            // The original loops go, but what they had to say stays.
            (false, _) => {
                let comments =
                    source.comments(region.span.clone()).map(|it| self.style.excerpt(it));
                self.style.block("", &join([join(comments), enumeration, join(settings), new]))
            }
        };
        let transformations = self.transformations();
        let code = join([self.comment(is_guarded), code]);
        let edit = self.style.replace(region.span.clone(), &code);
        Ok(Written { edit, sizes, transformations, is_guarded })
    }

    /// The statements that decide whether the new loops may run, and the condition that says so.
    fn tests(&mut self) -> Proved<(String, Option<String>)> {
        let instance =
            self.design.arguments.iter().map(|(parameter, argument)| match &argument.value {
                serde_json::Value::Null => {
                    format!("__is_same({}, {})", parameter.name, argument.ty.plain())
                }
                value => format!("{} == {value}", parameter.name),
            });
        let row = self.name(Purpose::Other("row"), "row");
        let rows = self.prover.row_tests(&row).ok_or("the rows cannot be tested")?;
        let conditions = Vec::from_iter(instance.chain(self.prover.conditions()?));
        let all = (!conditions.is_empty()).then(|| self.style.all_compactly(&conditions));
        let has_panels = self.design.buffers.iter().any(|it| it.role == Role::Panel);
        if rows.is_empty() && (all.is_none() || !has_panels) {
            return Ok((String::new(), all));
        }
        let name = self.name(Purpose::Other("verdict"), "is_suitable");
        let loops = rows.into_iter().map(|([first, last], test)| {
            let header = format!("for (long {row} = {first}; {name} && {row} < {last}; {row}++)");
            self.style.bare_block(&header, &format!("{name} = {test};"))
        });
        let first = format!("int {name} = {};", all.as_deref().unwrap_or("1"));
        Ok((join([first, join(loops)]), Some(name)))
    }

    fn transformations(&self) -> BTreeSet<Transformation> {
        use Transformation::*;
        let (design, model) = (self.design, self.model);
        let (plan, schedule) = (design.plan, design.schedule);
        let has = |role| design.buffers.iter().any(|it| it.role == role);
        let points = |place: usize| {
            Vec::from_iter(
                schedule[place]
                    .levels
                    .iter()
                    .filter(|it| it.kind == Kind::Points)
                    .map(|it| it.counter),
            )
        };
        let is_distributed = (1..schedule.len()).any(|place| {
            let [a, b] =
                [place - 1, place].map(|it| &model.statement(schedule[it].statement).loops);
            let together = schedule[place].levels[..schedule.shared_depth(place - 1, place)]
                .iter()
                .filter(|it| it.kind == Kind::Points);
            together.count() < a.iter().zip(b).take_while(|(a, b)| a == b).count()
        });
        let is_blocked = matches!(plan.method, Method::Block { .. });
        let all = [
            (Interchange, !points(design.hot).is_sorted() && !plan.is_unrolled),
            (UnrollAndJam, plan.is_unrolled),
            (
                Tiling,
                !plan.is_unrolled && (is_blocked || plan.method == Method::Skew)
                    || schedule.blocked().len() > self.lanes().len().max(1),
            ),
            (Skewing, plan.method == Method::Skew),
            (Distribution, is_distributed),
            (ScalarExpansion, has(Role::Expansion)),
            (ScalarReplacement, has(Role::Accumulator)),
            (Packing, has(Role::Panel)),
            (
                Peeling,
                self.has_peeled()
                    || model.shape.loops.iter().any(|it| !it.header.limits.is_empty()),
            ),
            (Restrict, self.has_used_hint || self.names.keys().any(|it| self.is_reloaded(it))),
            (Threads, design.threaded.is_some()),
        ];
        all.into_iter().filter(|(_, is_used)| *is_used).map(|(it, _)| it).collect()
    }

    fn has_peeled(&self) -> bool {
        let hot = &self.design.schedule[self.design.hot];
        let is_split =
            hot.levels.last().is_some_and(|it| !it.limits.is_empty() && it.only_value.is_none());
        is_split
            || self.design.plan.is_unrolled
                && !self.model.edges(&self.model.statement(hot.statement).loops).is_empty()
    }

    fn is_reloaded(&self, purpose: &Purpose) -> bool {
        matches!(purpose, Purpose::Atom(Atom::Load(place)) if self.reloaded.contains(place))
    }

    /// The names of the loops whose lanes have moved innermost.
    fn lanes(&self) -> Vec<&str> {
        match self.design.plan.method {
            Method::Block { vector, jammed } => {
                jammed.into_iter().chain([vector]).map(|it| self.model.name(it)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn comment(&mut self, is_guarded: bool) -> String {
        let (design, root) =
            (self.design, self.model.name(self.model.shape.loops[0].header.counter));
        let lanes = self.lanes().join(" and ");
        let mut sentences = vec![match design.plan.method {
            Method::Tidy if design.threaded.is_some() => {
                "Independent iterations run on threads.".into()
            }
            Method::Tidy if self.has_peeled() => {
                "The edges have loops of their own, so that the rest needs no tests.".into()
            }
            Method::Tidy => {
                "These loops show the compiler what cannot change while they run.".into()
            }
            Method::Distribute => format!(
                "What depends on the last {root} has its own loop, so that the rest is vectorised."
            ),
            Method::Interchange(inner) => {
                format!("The loop over {root} runs inside the one over {}.", self.model.name(inner))
            }
            Method::Block { .. } if design.plan.is_unrolled => {
                format!("Each small block of {lanes} is worked on at once, in registers.")
            }
            Method::Block { .. } => {
                format!("Each block of {lanes} is worked on at once, while it is in the cache.")
            }
            Method::Skew => format!(
                "Several values of {root} advance together, each a little behind the one before."
            ),
        }];
        for panel in (0..design.buffers.len()).filter(|it| design.buffers[*it].role == Role::Panel)
        {
            sentences.push(format!(
                "{} is a copy in the order in which it is read.",
                self.buffer_name(panel)
            ));
        }
        sentences.push("Every sum keeps its order, so the results are the same to the bit.".into());
        if is_guarded {
            sentences
                .push("The original loops are for small sizes and arrays that overlap.".into());
        }
        let mut lines = vec![String::from("/*")];
        for word in sentences.join(" ").split(' ').chain(["*/"]) {
            match lines.last_mut().filter(|line| line.len() + word.len() < COMMENT_WIDTH) {
                Some(line) => *line += &format!(" {word}"),
                None => lines.push(format!("   {word}")),
            }
        }
        lines.join("\n")
    }
}
