//! One stream of the baseline, and what may differ from it.

use crate::diff::{Difference, first_refused};
use crate::filter::Filter;
use crate::message::{Mismatch, Unverifiable};
use crate::reading::Reader;
use crate::suggest::Suggestion;
use crate::tolerance::Tolerance;
use crate::variation::{self, Shapes, Variation};
use crate::{Stream, excerpt};

pub struct Reference {
    pub stream: Stream,
    pub is_binary: bool,
    pub variation: Variation,
    pub filter: Filter,
    tolerance: Option<Tolerance>,
}

impl Reference {
    pub fn learn(
        stream: &Stream,
        other_runs: &[&[u8]],
        filter: Filter,
        tolerance: Option<Tolerance>,
    ) -> Result<Self, Unverifiable> {
        let is_binary = is_binary(&stream.bytes);
        let mut variation = Variation::default();
        for &other in other_runs {
            let mut reader = Reader::new(&stream.bytes);
            let mut shapes = Shapes::default();
            let refused = first_refused((&stream.bytes, other), &filter, is_binary, |difference| {
                let mask = reader.mask_at(difference.expected.line, difference.expected.offset);
                variation.explain(difference, mask, other_runs.len() + 1, &mut shapes)
                    || is_tolerated(tolerance, difference)
            });
            if let Some(difference) = refused {
                return Err(Unverifiable::Varies {
                    between_runs: Box::new(mismatch(&stream.name, is_binary, &difference)),
                    is_real: difference.fields.is_some_and(|(a, b)| {
                        crate::tolerance::are_reals(&a, &b) && a.is_number() && b.is_number()
                    }),
                });
            }
            variation.merge();
        }
        Ok(Reference { stream: stream.clone(), is_binary, variation, filter, tolerance })
    }

    /// A mismatch suggests an `--ignore` only if every difference is in a timing or the like.
    pub fn check(&self, found: &[u8]) -> Result<(), Mismatch> {
        let expected = &self.stream.bytes;
        let mut reader = Reader::new(expected);
        let mut shapes = Shapes::default();
        let mut suggestion = Suggestion::default();
        let refused =
            first_refused((expected, found), &self.filter, self.is_binary, |difference| {
                if is_tolerated(self.tolerance, difference)
                    || self.variation.admits(difference, &mut shapes)
                {
                    return true;
                }
                let mask = reader.mask_at(difference.expected.line, difference.expected.offset);
                let is_maskable = (mask.zip(difference.fields))
                    .is_some_and(|(mask, (a, b))| variation::fits(mask, &a, &b));
                if is_maskable {
                    suggestion.add(*difference);
                }
                is_maskable
            });
        let describe = |difference| mismatch(&self.stream.name, self.is_binary, difference);
        match (&refused, suggestion.first()) {
            (Some(difference), _) => Err(describe(difference)),
            (None, Some(difference)) => Err(Mismatch {
                suggested_ignore: suggestion.pattern(expected),
                ..describe(difference)
            }),
            (None, None) => Ok(()),
        }
    }
}

fn is_tolerated(tolerance: Option<Tolerance>, difference: &Difference) -> bool {
    tolerance.zip(difference.fields).is_some_and(|(tolerance, (a, b))| tolerance.admits(&a, &b))
}

/// Whether it holds a control byte that terminals have no use for.
fn is_binary(bytes: &[u8]) -> bool {
    let is_data = |byte: &u8| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f);
    // A fold, unlike `any`, is vectorised.
    bytes.chunks(4096).any(|chunk| chunk.iter().fold(false, |seen, byte| seen | is_data(byte)))
}

fn mismatch(stream: &str, is_binary: bool, difference: &Difference) -> Mismatch {
    let show = if is_binary { excerpt::binary } else { excerpt::text };
    Mismatch {
        stream: stream.into(),
        line: (!is_binary).then_some(difference.found.line.number),
        expected: show(difference.expected),
        found: show(difference.found),
        suggested_ignore: None,
    }
}
