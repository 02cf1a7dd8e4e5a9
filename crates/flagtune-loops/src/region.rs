//! A nest, or a run of statements from one loop to another, walked and with its assumptions checked.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::place::Place;
use crate::proof::{Guards, Order, Prover};
use crate::refusal::{Proved, refuse};
use crate::syntax::{Index, Node, Source, Span};
use crate::walk::{Shape, Sweep, Trace, Walker};

/// Where a change is being tried.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a, 'u> {
    pub index: &'a Index<'u>,
    pub has_strict_aliasing: bool,
    pub host: &'u Node,
    /// The statement in it that holds the region.
    pub block: &'u Node,
}

pub(crate) struct Region<'a, 'u> {
    pub site: Site<'a, 'u>,
    pub span: Span,
    pub trace: Trace<'u>,
    /// The loops to be fused. A nest has none.
    pub sweeps: Vec<Sweep<'u>>,
    pub interludes: Vec<Interlude<'u>>,
    /// What must hold at run time for the trace to be true, and the sweeps' ranges equal.
    pub guards: Guards,
    /// How many of its statements make a call that may set `errno`.
    pub failing_statements: usize,
}

/// A statement between two sweeps.
pub(crate) struct Interlude<'u> {
    pub statement: &'u Node,
    pub accesses: Range<usize>,
    /// How many sweeps come before it.
    pub after: usize,
}

impl<'a, 'u> Region<'a, 'u> {
    /// `swept` are the positions in the block, in order, of the loops to be fused.
    pub fn of_sweeps(site: Site<'a, 'u>, swept: &[usize]) -> Proved<Self> {
        let positions = swept[0]..swept[swept.len() - 1] + 1;
        let span = text_of(site, positions.clone())?;
        let walk = |mut walker: Walker<'_, 'u>| {
            let (mut sweeps, mut interludes) = (Vec::new(), Vec::new());
            let mut failing_statements = 0;
            for position in positions.clone() {
                let failures = walker.trace.failures.len();
                let statement = &site.block.inner[position];
                if swept.contains(&position) {
                    sweeps.push(walker.sweep(statement)?);
                } else {
                    let accesses = walker.interlude(statement)?;
                    interludes.push(Interlude { statement, accesses, after: sweeps.len() });
                }
                failing_statements += usize::from(walker.trace.failures.len() > failures);
            }
            let walked = Self::walked(site, span.clone(), walker.trace);
            Ok((Self { sweeps, interludes, failing_statements, ..walked }, ()))
        };
        Ok(Self::settle(site, walk)?.0)
    }

    /// `root` is a `for` loop that has its text to itself.
    pub fn of_nest(site: Site<'a, 'u>, root: &'u Node) -> Proved<(Self, Shape<'u>)> {
        let source = site.index.source;
        let span = source.with_remark(source.statement(root));
        if root.can_be_entered() {
            refuse!("a label leads into the loops");
        }
        must_be_movable(source, span.clone())?;
        Self::settle(site, |mut walker| {
            let shape = walker.nest(root)?;
            Ok((Self::walked(site, span.clone(), walker.trace), shape))
        })
    }

    fn walked(site: Site<'a, 'u>, span: Span, trace: Trace<'u>) -> Self {
        let (sweeps, interludes, guards, failing_statements) = Default::default();
        Self { site, span, trace, sweeps, interludes, guards, failing_statements }
    }

    /// Walks until every value that the walk takes to stay the same does.
    fn settle<T>(
        site: Site<'a, 'u>,
        walk: impl Fn(Walker<'_, 'u>) -> Proved<(Self, T)>,
    ) -> Proved<(Self, T)> {
        let mut changing = BTreeSet::new();
        loop {
            let (region, more) = walk(Walker::new(site.index, site.host, &changing))?;
            let (guards, found) = region.check_assumptions()?;
            if found.is_empty() {
                return Ok((Self { guards, ..region }, more));
            }
            changing.extend(found);
        }
    }

    pub fn is_nest(&self) -> bool {
        self.sweeps.is_empty()
    }

    pub fn prover(&self) -> Prover<'_, 'u> {
        Prover::new(self)
    }

    pub fn source(&self) -> &'u Source {
        self.site.index.source
    }

    pub fn lines(&self) -> Vec<usize> {
        self.sweeps.iter().map(|it| self.source().line(it.statement.range.begin.offset)).collect()
    }

    /// The guards that keep the assumed values, and the places for which there are none.
    fn check_assumptions(&self) -> Proved<(Guards, BTreeSet<Place>)> {
        let trace = &self.trace;
        let mut used = BTreeSet::<&Place>::new();
        let mut note = |place| used.extend([place]);
        trace.accesses.iter().for_each(|access| access.place.loads(&mut note));
        trace.counters.iter().flat_map(|it| &it.bounds).for_each(|bound| bound.loads(&mut note));
        let domains = BTreeSet::from_iter(trace.accesses.iter().flat_map(|it| it.domain.iter()));
        domains.into_iter().for_each(|constraint| constraint.loads(&mut note));

        let mut prover = self.prover();
        prover.cover_rows()?;
        prover.keep_steady(trace.row_pointers.iter().copied())?;
        let writes = prover.writes();
        for sweep in &self.sweeps {
            prover.keep_steady(sweep.steady.clone())?;
        }
        let (mut seen, mut changing) = (BTreeSet::new(), BTreeSet::new());
        for read in trace.assumed.iter().map(|&at| &trace.accesses[at]) {
            let place = read.place.plain();
            // A value that is used nowhere may have cancelled out, which it does only if it stays.
            let mut stays = |write| match used.contains(&place) {
                true => prover.keep_apart(write, read, Order::Any).is_ok(),
                false => prover.never_meet(write, read, Order::Any),
            };
            if seen.insert(place.clone()) && !writes.iter().all(|write| stays(write)) {
                changing.insert(place);
            }
        }
        Ok((prover.guards, changing))
    }
}

/// The text of the statements, if it is theirs alone.
fn text_of(site: Site, positions: Range<usize>) -> Proved<Span> {
    let (source, all) = (site.index.source, &site.block.inner);
    let statements = &all[positions.clone()];
    if statements.iter().any(Node::can_be_entered) {
        refuse!("a label leads into the loops, or between them");
    }
    let spans: Vec<Span> = statements.iter().map(|it| source.statement(it)).collect();
    let span = source.with_remark(spans[0].start..spans[spans.len() - 1].end);
    let before = positions.start.checked_sub(1).map(|it| source.statement(&all[it]).end);
    let gap = before.unwrap_or(site.block.range.begin.offset + 1)..span.start;
    if let Some(pragma) =
        source.directives(gap.clone()).find(|it| source.text(it.clone()).contains("ragma"))
    {
        refuse!("the pragma on line {} applies to the first loop", source.line(pragma.start));
    }
    must_be_movable(source, span.clone())?;
    let neighbourhood = &all[positions.start.saturating_sub(1)..all.len().min(positions.end + 1)];
    let hides_code = spans.windows(2).any(|pair| source.has_code(pair[0].end..pair[1].start))
        || source.has_code(gap.clone()) && source.directives(gap).next().is_none();
    if hides_code || !source.are_separate(neighbourhood) {
        refuse!("a macro runs across the ends of the loops, or stands between them");
    }
    Ok(span)
}

/// Refuses text that could mean something else once it is indented or copied.
pub(crate) fn must_be_movable(source: &Source, span: Span) -> Proved<()> {
    if let Some(directive) = source.directives(span.clone()).next() {
        refuse!("line {} is a preprocessor directive or a pragma", source.line(directive.start));
    }
    let line = source.line(span.start);
    let Ok(text) = str::from_utf8(&source.bytes[span]) else {
        refuse!("the code from line {line} on is not UTF-8");
    };
    match ["\\\n", "\\\r", "R\"", "__LINE__", "__COUNTER__"].iter().find(|it| text.contains(*it)) {
        Some(found) => refuse!("the code from line {line} on has {found:?}, so it cannot be moved"),
        None => Ok(()),
    }
}
