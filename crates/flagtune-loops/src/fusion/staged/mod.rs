//! Staged fusion: two sweeps, with code between them that visits some of their items.
//!
//! The first sweep's body is put off, for each item, until something needs its result: a visit, or
//! the last sweep. Running it earlier than it must is always harmless, so a visit is found by its
//! index alone and need not be sure to happen.

mod visits;
mod write;

use self::visits::Visit;
use crate::fusion::traffic::Traffic;
use crate::fusion::{Fusion, Kind};
use crate::proof::Prover;
use crate::refusal::{Proved, refuse};
use crate::region::Region;

/// The first sweep's body is copied to each visit.
const MOST_VISITS: usize = 16;

/// `None` if the code between the sweeps is no loop over their items.
pub(crate) fn fuse(region: &Region, is_visited_once: bool) -> Proved<Option<Fusion>> {
    let visits_in_a_loop = region.interludes.iter().any(|interlude| {
        interlude.statement.descendants().any(|it| it.is_loop() || it.kind.ends_with("CallExpr"))
    });
    if !visits_in_a_loop || Traffic::of(region).repeated == 0 {
        return Ok(None);
    }
    let attempt = |kind| {
        let mut prover = region.prover();
        let visits = prove(region, &mut prover, kind)?;
        (!visits.is_empty()).then(|| write::fusion(region, prover, kind, &visits)).transpose()
    };
    match is_visited_once {
        true => attempt(Kind::StagedOnce).or_else(|_| attempt(Kind::Staged)),
        false => attempt(Kind::Staged),
    }
}

fn prove(region: &Region, prover: &mut Prover, kind: Kind) -> Proved<Vec<Visit>> {
    let (first, last) = (&region.sweeps[0], &region.sweeps[1]);
    prover.let_pass(first, first)?;
    prover.let_pass(first, last)?;
    let mut moved = vec![first];
    if kind == Kind::StagedOnce {
        prover.let_pass(last, first)?;
        prover.let_pass(last, last)?;
        moved.push(last);
    }
    let visits = visits::find(region, prover, &moved)?;
    if visits.len() > MOST_VISITS {
        refuse!("the code between them visits items in more than {MOST_VISITS} places");
    }
    let is_one_visit = matches!(&*visits, [visit]
        if !visit.must_be_in_range && visit.anchor(region).block != 0 && !visit.may_linger(region));
    if kind == Kind::StagedOnce && !is_one_visit {
        refuse!("there is no one block that is the visit");
    }
    Ok(visits)
}
