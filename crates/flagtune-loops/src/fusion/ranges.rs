//! Making sure that the loops to be fused run over one range.

use super::traffic::collections;
use crate::poly::{LARGEST, Poly};
use crate::refusal::{Proved, refuse};
use crate::region::Region;
use crate::walk::Sweep;

pub(super) const UNRELATED: &str = "they run over different ranges";

/// Proves that every sweep has the first's range, or has that tested at run time.
pub(super) fn match_ranges<'a, 'u>(region: Region<'a, 'u>) -> Proved<Region<'a, 'u>> {
    let mut prover = region.prover();
    let (first, others) = region.sweeps.split_first().expect("a region has sweeps");
    let bounds = |sweep: &Sweep| &region.trace.counters[sweep.header.counter].bounds;
    for sweep in others {
        let shares_data = || {
            let [a, b] = [first, sweep].map(|sweep| collections(&region, sweep));
            a.keys().any(|collection| b.contains_key(collection))
        };
        for (wanted, own) in bounds(first).iter().zip(bounds(sweep)) {
            match (wanted.clone() - own).value() {
                _ if wanted == own => {}
                // Two macros may have one value only by chance.
                Some(0) => prover.require_equal(wanted, own)?,
                None if shares_data() => prover.require_equal(wanted, own)?,
                _ => refuse!("{UNRELATED}"),
            }
        }
    }
    // An unsigned counter that starts "below 0" starts past the end instead.
    let [low, _] = bounds(first);
    if region.sweeps.iter().any(|it| it.header.variable.ty.is_unsigned())
        && low.value().is_none_or(|it| it < 0)
    {
        prover.require_not_negative(low)?;
    }
    // An unsigned stride may stand for a negative one.
    let factors = region.trace.signs.iter().flat_map(|(product, _)| product.atoms());
    let factors = factors.filter(|it| it.is_fixed()).map(|it| Poly::from(it.clone()));
    for factor in factors.filter(|it| it.value().is_none()) {
        prover.require_not_negative(&(-&factor + LARGEST))?;
    }
    Ok(Region { guards: prover.guards, ..region })
}
