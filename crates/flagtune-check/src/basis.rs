//! What the comparisons of all of a workload's streams have in common.

use crate::Circumstances;
use crate::diff::{Difference, Extent};
use crate::excerpt::Excerpts;
use crate::filter::Filter;
use crate::token::{Kind, Token};
use crate::tolerance::Tolerance;
use crate::unit::Mask;

const DATE: Kind = Kind::Formed(Mask::Date);

pub struct Basis {
    pub filter: Filter,
    pub tolerance: Option<Tolerance>,
    pub excerpts: Excerpts,
    /// Those of each run of the baseline, or none.
    pub circumstances: Vec<Circumstances>,
}

impl Basis {
    /// Whether the circumstances are known, and `holds` for each run with its item.
    pub fn in_every_run<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        holds: impl Fn(&Circumstances, T) -> bool,
    ) -> bool {
        let mut runs = self.circumstances.iter().zip(items);
        !self.circumstances.is_empty() && runs.all(|(run, item)| holds(run, item))
    }

    pub fn tolerates(&self, difference: &Difference) -> bool {
        let both = self.tolerance.zip(difference.fields);
        both.is_some_and(|(tolerance, (expected, found))| tolerance.admits(&expected, &found))
    }

    /// Whether a token of the baseline's first run is the date or time of that run.
    pub fn is_today(&self, token: &Token) -> bool {
        token.kind == DATE
            && self.circumstances.first().is_some_and(|it| it.is_now(token.text, true))
    }

    /// Whether each side gives the date or time of its own run, and they differ because time has
    /// passed. A date that is data stays compared, even if it is today's.
    pub fn is_later_date(&self, difference: &Difference, now: &Circumstances) -> bool {
        let (Some((a, b)), Some(then)) = (difference.fields, self.circumstances.first()) else {
            return false;
        };
        let is_date = a.kind == DATE && b.kind == DATE;
        let [expected, found] =
            difference.texts(if is_date { Extent::Token } else { Extent::Name });
        let is_letter = |byte: &&u8| !byte.is_ascii_digit();
        (is_date || expected.iter().filter(is_letter).eq(found.iter().filter(is_letter)))
            && then.is_now(expected, is_date)
            && now.is_now(found, is_date)
            && !now.is_now(expected, is_date)
    }
}
