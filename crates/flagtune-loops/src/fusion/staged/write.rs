//! The text of a staged fusion.
//!
//! The stages are an array that is allocated, zeroed, for each pass through the region. So no type
//! changes its layout, no stage outlives its time step, and threads and recursion have their own.
//! If a guard or the allocation fails, the original loops run.

use super::visits::Visit;
use crate::fusion::piece::{Head, Piece};
use crate::fusion::{Fusion, Kind};
use crate::names::{self, Names};
use crate::patch::{Edit, edit};
use crate::proof::Prover;
use crate::refusal::{Proved, refuse};
use crate::region::Region;
use crate::style::{Style, join};
use crate::syntax::Node;
use crate::walk::{Anchor, Expansion};

struct Writer<'r, 'u> {
    region: &'r Region<'r, 'u>,
    kind: Kind,
    style: &'r Style<'u>,
    visits: &'r [Visit],
    first: Piece<'r, 'u>,
    last: Piece<'r, 'u>,
    /// The names of the array of stages, of its length, and of the first item's index if that is not 0.
    stage: String,
    items: String,
    origin: Option<String>,
}

pub(super) fn fusion<'r, 'u>(
    region: &'r Region<'r, 'u>,
    mut prover: Prover<'r, 'u>,
    kind: Kind,
    visits: &[Visit],
) -> Proved<Fusion> {
    let (style, source) = (Style::of(region), region.source());
    let [low, high] = prover.range()?;
    let writer = Writer {
        region,
        kind,
        style: &style,
        visits,
        first: Piece::new(region, &style, &region.sweeps[0])?,
        last: Piece::new(region, &style, &region.sweeps[1])?,
        stage: style.fresh("stage"),
        items: style.fresh("items"),
        origin: (low != "0").then(|| style.fresh("first")),
    };
    writer.keep_meanings(&mut prover)?;
    let head = Head::new(region, &mut prover, &region.sweeps[1])?;
    let mut conditions = prover.conditions()?;
    let is_guarded = !conditions.is_empty();
    let has_items = prover.has_items()?;
    if !conditions.contains(&has_items) {
        conditions.insert(0, has_items);
    }

    let [first, last] =
        [0, 1].map(|it| source.with_remark(source.statement(region.sweeps[it].statement)));
    let Writer { stage, items, origin, .. } = &writer;
    let count = match origin {
        Some(origin) => format!("(unsigned long)({high}) - {origin}"),
        None => format!("(unsigned long)({high})"),
    };
    let opening = join([
        "/* The next loop's work on an item waits until the item is first used. */".into(),
        origin
            .iter()
            .map(|name| format!("const unsigned long {name} = (unsigned long)({low});"))
            .collect(),
        format!("unsigned long {items} = {} ? {count} : 0;", style.all(&conditions)),
        format!(
            "unsigned char *{stage} = {items} ? (unsigned char *)__builtin_calloc({items}, 1) : 0;"
        ),
        style.block(
            &format!("if (!{stage})"),
            &format!("{items} = 0;\n{}", style.excerpt(first.clone())),
        ),
    ]);
    let fused = format!("{}\n__builtin_free({stage});", writer.last_loop(&head)?);
    let closing = style.either(stage, &fused, &style.excerpt(last.clone()));
    let mut edits = vec![style.replace(first, &opening)];
    edits.extend(writer.edits_in(None));
    edits.push(style.replace(last, &closing));
    Ok(Fusion::new(kind, region, is_guarded, edits))
}

impl<'u> Writer<'_, 'u> {
    /// Makes sure that moved code means what it did, wherever it lands.
    fn keep_meanings(&self, prover: &mut Prover) -> Proved<()> {
        let (region, index) = (self.region, self.region.site.index);
        let mut code: Vec<&Node> = region.interludes.iter().map(|it| it.statement).collect();
        let mut declared = Names::new();
        for (number, expansion) in region.trace.expansions.iter().enumerate() {
            if self.has_visits(number) {
                prover.keep_steady(expansion.steady.iter().copied())?;
                declared.extend(expansion.inlining.declared());
                code.push(expansion.inlining.body);
            }
        }
        for statement in code {
            declared.extend(names::declared(statement));
            declared.extend(names::scratch(index, statement));
        }
        names::keep_meanings(&self.first.free, &declared)?;
        if self.kind == Kind::StagedOnce {
            names::keep_meanings(&self.last.free, &declared)?;
        }
        // The guards come before the variables that are set between the loops.
        let accesses = &region.trace.accesses;
        let is_set = |root| {
            accesses.iter().any(|it| it.node.kind.ends_with("VarDecl") && it.place.root == root)
        };
        if accesses[region.sweeps[1].steady.clone()]
            .iter()
            .any(|read| is_set(read.place.root.clone()))
        {
            refuse!("the last loop's range is set after the first loop");
        }
        Ok(())
    }

    fn has_visits(&self, expansion: usize) -> bool {
        let trace = &self.region.trace;
        let outer = |inner: &usize| trace.anchors[trace.expansions[*inner].anchor].expansion;
        let mut innermost = self.visits.iter().map(|visit| visit.anchor(self.region).expansion);
        innermost.any(|it| std::iter::successors(it, outer).any(|it| it == expansion))
    }

    /// The index of the item whose stage is at `slot`.
    fn item(&self, slot: &str) -> String {
        self.origin.as_ref().map_or(slot.into(), |origin| format!("({slot} + {origin})"))
    }

    fn last_loop(&self, head: &Head) -> Proved<String> {
        let stage = match &self.origin {
            Some(origin) => format!("{}[(unsigned long){} - {origin}]", self.stage, head.name),
            None => format!("{}[{}]", self.stage, head.name),
        };
        let first = self.style.block(&format!("if (!{stage})"), &self.first.copy_in_loop(head)?);
        let last = self.last.in_loop(head, true)?;
        let last = match self.kind {
            Kind::StagedOnce => self.style.block(&format!("if ({stage} < 2)"), &last),
            _ => last,
        };
        Ok(self.style.block(&head.text, &join([first, last])))
    }

    /// Runs the first sweep's body on the item whose stage is at `slot`, unless it has run.
    fn catch_up(&self, slot: &str, only_if: &str) -> String {
        let stage = format!("{}[{slot}]", self.stage);
        let body = format!("{}\n{stage} = 1;", self.first.copy_for(&self.item(slot)));
        self.style.block(&format!("if ({only_if}!{stage})"), &body)
    }

    fn visit(&self, visit: &Visit, slot: &str) -> String {
        let items = &self.items;
        let index = &visit.subscript(self.region).text;
        let shift: String = self.origin.iter().map(|origin| format!(" - {origin}")).collect();
        let mut code = vec![
            format!("const unsigned long {slot} = (unsigned long){index}{shift};"),
            self.catch_up(slot, &format!("{slot} < {items} && ")),
        ];
        if visit.must_be_in_range {
            let test = format!("while ({slot} >= {items} && {items} > 0)");
            let body = format!("--{items};\n{}", self.catch_up(items, ""));
            code.push(
                "/* Outside the range, the arrays may overlap: nothing can wait any more. */"
                    .into(),
            );
            code.push(self.style.block(&test, &body));
        }
        join(code)
    }

    /// The edits to the region itself, or to the body of a call that is inlined.
    fn edits_in(&self, expansion: Option<usize>) -> Vec<Edit> {
        let (region, style, source) = (self.region, self.style, self.region.source());
        let mut edits = Vec::new();
        for (number, anchor) in region.trace.anchors.iter().enumerate() {
            if anchor.expansion != expansion {
                continue;
            }
            let (mut before, mut after) = (Vec::new(), String::new());
            let here = |(_, visit): &(usize, &Visit)| visit.subscript(region).anchor == number;
            for (position, visit) in self.visits.iter().enumerate().filter(here) {
                let slot = style.fresh(&format!("item{}", position + 1));
                before.push(self.visit(visit, &slot));
                if self.kind == Kind::StagedOnce {
                    let body = format!(
                        "{}\n{}[{slot}] = 2;",
                        self.last.copy_for(&self.item(&slot)),
                        self.stage
                    );
                    after = style.block(&format!("if ({slot} < {})", self.items), &body);
                }
            }
            let mut calls = region.trace.expansions.iter().enumerate();
            let call = calls.find(|(inner, it)| it.anchor == number && self.has_visits(*inner));
            let inlined = call.map(|(inner, call)| self.inlined(inner, call, anchor));
            if before.is_empty() && inlined.is_none() {
                continue;
            }

            let span = source.with_remark(source.statement(anchor.statement));
            let block = region.trace.blocks[anchor.block].node;
            let has_no_braces = block.is_some_and(|block| block.id == anchor.statement.id);
            let end = block.filter(|_| !has_no_braces).and_then(|block| block.inner.last());
            let end = end.map_or(span.clone(), |last| source.with_remark(source.statement(last)));
            edits.extend(style.surround(span.clone(), end, &join(before), &after, has_no_braces));
            edits.extend(inlined.map(|code| style.replace(span, &code)));
        }
        // What closes an inner statement comes before what closes the one around it.
        edits.reverse();
        edits
    }

    fn inlined(&self, number: usize, call: &Expansion<'u>, anchor: &Anchor<'u>) -> String {
        let (style, source, body) = (self.style, self.region.source(), call.inlining.body);
        let inside = style.inside(body);
        let edited = edit(&source.bytes, inside.clone(), &self.edits_in(Some(number)));
        let mut code = call.inlining.declarations(body);
        code.push(style.unindent(&String::from_utf8_lossy(&edited), inside.start));
        let original = style.excerpt(source.with_remark(source.statement(anchor.statement)));
        style.either(&self.stage, &join(code), &original)
    }
}
