//! Ordinary fusion: the bodies of several loops run in one.

use crate::fusion::piece::{Head, Piece};
use crate::fusion::{Fusion, Kind};
use crate::names::{self, Names};
use crate::proof::{Order, Prover};
use crate::refusal::{Proved, refuse};
use crate::region::{Interlude, Region};
use crate::style::{Style, join};

pub(crate) fn fuse(region: &Region) -> Proved<Fusion> {
    let mut prover = region.prover();
    for (position, later) in region.sweeps.iter().enumerate() {
        region.sweeps[..position].iter().try_for_each(|earlier| prover.let_pass(earlier, later))?;
    }
    region.interludes.iter().try_for_each(|interlude| let_go_first(region, &prover, interlude))?;

    let (style, source) = (Style::of(region), region.source());
    let head = Head::new(region, &mut prover, &region.sweeps[0])?;
    let mut statements: Vec<_> = region.sweeps.iter().map(|sweep| sweep.statement).collect();
    statements.extend(region.interludes.iter().map(|interlude| interlude.statement));
    statements.sort_by_key(|statement| statement.range.begin.offset);

    let (mut hoisted, mut originals, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
    let (mut sweeps, mut done) = (region.sweeps.iter().peekable(), region.span.start);
    for statement in statements {
        let span = source.with_remark(source.statement(statement));
        let comments = style.excerpt(source.trim(done..span.start));
        done = span.end;
        let Some(sweep) = sweeps.next_if(|sweep| sweep.statement.id == statement.id) else {
            hoisted.extend([comments, style.excerpt(span)]);
            continue;
        };
        let piece = Piece::new(region, &style, sweep)?;
        bodies.extend([comments.clone(), piece.in_loop(&head, sweeps.peek().is_none())?]);
        originals.extend([comments, style.excerpt(span)]);
    }
    let fused = style.block(&head.text, &join(bodies));

    let conditions = prover.conditions()?;
    if conditions.is_empty() {
        // The calls are gone, and a static function that nothing names draws a warning.
        let called =
            region.sweeps.iter().filter_map(|sweep| Some(sweep.inlining.as_ref()?.function));
        let is_static = |it: &&_| region.site.index.is_static_function(it);
        hoisted
            .extend(called.filter(is_static).map(|function| format!("(void){};", function.name)));
        hoisted.push(fused);
    } else {
        hoisted.push(style.either(&style.all(&conditions), &fused, &join(originals)));
    }
    let edit = style.replace(region.span.clone(), &join(hoisted));
    Ok(Fusion::new(Kind::Adjacent, region, !conditions.is_empty(), vec![edit]))
}

/// Proves that a statement between the loops can run before them all, whatever the guards say.
fn let_go_first(region: &Region, prover: &Prover, interlude: &Interlude) -> Proved<()> {
    let index = region.site.index;
    let declared: Names = match interlude.statement {
        statement if statement.is("DeclStmt") => names::declared(statement),
        statement if statement.is_expression() => names::scratch(index, statement),
        statement => {
            let settings = statement.start().into_iter().flat_map(|(_, settings)| settings);
            settings.flat_map(|it| names::scratch(index, it)).collect()
        }
    };
    for sweep in &region.sweeps[..interlude.after] {
        names::keep_meanings(&names::free(index, sweep.statement), &declared)?;
        let pairs =
            prover.pairs(sweep.steady.start..sweep.accesses.end, interlude.accesses.clone());
        if let Some((a, b)) = pairs.into_iter().find(|(a, b)| !prover.never_meet(a, b, Order::Any))
        {
            refuse!(
                "{} stands between them, and may depend on {}",
                index.quote(b.node),
                index.quote(a.node)
            );
        }
    }
    Ok(())
}
