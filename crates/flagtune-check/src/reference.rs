//! One stream of the baseline, and what may differ from it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use regex::bytes::Regex;

use crate::Circumstances;
use crate::basis::Basis;
use crate::binary::Binary;
use crate::diff::{Difference, Extent, Place, first_refused};
use crate::excerpt::END;
use crate::filter::Ignore;
use crate::layout::{Layout, Misfit};
use crate::line::{Line, lines};
use crate::message::Mismatch;
use crate::reading::Reader;
use crate::suggest::{Suggestion, Target};
use crate::timing::{are_whole_runs, is_coarse};
use crate::token::tokens;
use crate::unit::Mask;
use crate::variation::{self, Shapes, Variation};

/// A bound on the work of suggesting an `--ignore`.
const MOST_SUGGESTED_FIELDS: usize = 32;

pub struct Reference {
    pub name: String,
    /// In bytes, as the first run wrote it.
    pub size: usize,
    pub content: Content,
}

pub enum Content {
    Text(Text),
    Binary(Binary),
}

pub struct Text {
    /// As the first run wrote them, or as the layout arranges them.
    pub bytes: Vec<u8>,
    pub layout: Option<Layout>,
    pub variation: Variation,
    pub basis: Arc<Basis>,
}

impl Reference {
    pub fn text(&self) -> Option<&Text> {
        match &self.content {
            Content::Text(text) => Some(text),
            Content::Binary(_) => None,
        }
    }

    pub fn masked_bytes(&self) -> &[Range<usize>] {
        match &self.content {
            Content::Text(_) => &[],
            Content::Binary(binary) => &binary.masked,
        }
    }

    /// The largest relative difference that is allowed because the baseline's own numbers vary.
    pub fn noise(&self) -> Option<f64> {
        match &self.content {
            Content::Text(text) => text.variation.noise(),
            Content::Binary(binary) => binary.reals.map(|reals| reals.relative),
        }
    }

    /// A mismatch suggests an `--ignore` only if every difference is in a timing or the like.
    pub fn check(
        &self,
        found: &[u8],
        run: Option<&Circumstances>,
        basis: &Basis,
    ) -> Result<(), Mismatch> {
        match &self.content {
            Content::Text(text) => text.check(&self.name, found, run),
            Content::Binary(binary) => {
                let found = basis.filter.apply(found);
                binary.check(&found, run, basis).map_err(|(expected_at, found_at)| {
                    let expected = basis.excerpts.binary(&binary.bytes, expected_at);
                    Mismatch::new(&self.name, expected, basis.excerpts.binary(&found, found_at))
                })
            }
        }
    }
}

impl Text {
    fn check(&self, name: &str, found: &[u8], run: Option<&Circumstances>) -> Result<(), Mismatch> {
        let basis = &*self.basis;
        let found = match &self.layout {
            Some(layout) => {
                layout.check_passing(found, &basis.filter).map_err(|it| self.misfit(name, it))?;
                Cow::Owned(layout.arrange(found, &basis.filter))
            }
            None => found.into(),
        };
        let mut reader = Reader::new(&self.bytes);
        let mut shapes = Shapes::default();
        let mut timings = Vec::new();
        let refused = first_refused((&self.bytes, &found), &basis.filter, |difference| {
            let admitted = self.variation.admits(difference, run, basis, &mut shapes);
            if admitted.is_some() || basis.tolerates(difference) {
                return admitted.or(Some(Extent::Token));
            }
            let (expected, found) = difference.fields?;
            if run.is_some_and(|run| basis.is_later_date(difference, run)) {
                let is_date = expected.evident_mask() == Some(Mask::Date);
                return Some(if is_date { Extent::Token } else { Extent::Name });
            }
            let mask = reader.mask_at(difference.expected.line, difference.expected.offset);
            let mask = mask.filter(|&mask| variation::fits(mask, &expected, &found))?;
            let is_own_time = mask == Mask::Time
                && !self.variation.has_field_at(difference.position())
                && run.is_some_and(|run| are_whole_runs(&expected, &found, basis, run));
            let is_rounded_away = is_coarse(&expected)
                && (reader.quantity_at(difference.expected.line, difference.expected.offset))
                    .is_some_and(|quantity| self.variation.is_measured(quantity));
            if !is_own_time && !is_rounded_away && timings.len() < MOST_SUGGESTED_FIELDS {
                timings.push(*difference);
            }
            Some(Extent::Token)
        });
        match (&refused, timings.first()) {
            (Some(difference), _) => Err(self.mismatch(name, difference)),
            (None, Some(first)) => Err(Mismatch {
                suggested_ignore: self.pattern_for(&timings),
                ..self.mismatch(name, first)
            }),
            (None, None) => Ok(()),
        }
    }

    fn pattern_for(&self, timings: &[Difference]) -> Option<String> {
        let is_harmless = |pattern: &Regex| self.is_spared_by(pattern, true);
        let mut suggestion = Suggestion::new(self.basis.excerpts, &is_harmless);
        for on_line in timings.chunk_by(|a, b| a.expected.line.start == b.expected.line.start) {
            let targets =
                on_line.iter().filter_map(|it| it.fields.map(|(a, b)| Target::of(&[a, b])));
            suggestion.cover(on_line[0].expected.line, &targets.collect::<Vec<_>>())?;
        }
        Some(suggestion.into_patterns().join("|"))
    }

    /// Whether all that `pattern` removes is masked already or, if `timings_too`, reads as a timing.
    pub fn is_spared_by(&self, pattern: &Regex, timings_too: bool) -> bool {
        let (mut pattern, mut reader) = (Ignore::new(pattern), Reader::new(&self.bytes));
        lines(&self.bytes).all(|line| {
            pattern.removed(line.content()).into_iter().all(|span| {
                tokens(&line.text[span.clone()]).all(|token| {
                    let offset = span.start + token.start;
                    self.variation.is_masked(line.start + offset)
                        || timings_too && reader.mask_at(line, offset).is_some()
                })
            })
        })
    }

    /// The number of a line, unless the lines have been rearranged.
    pub fn number_of(&self, line: Line) -> Option<usize> {
        self.layout.is_none().then_some(line.number)
    }

    fn mismatch(&self, name: &str, Difference { expected, found, .. }: &Difference) -> Mismatch {
        let excerpts = self.basis.excerpts;
        Mismatch {
            line: self.number_of(found.line),
            ..Mismatch::new(name, excerpts.text(*expected), excerpts.text(*found))
        }
    }

    fn misfit(&self, name: &str, Misfit { expected, found }: Misfit) -> Mismatch {
        let show =
            |text: &[u8]| self.basis.excerpts.text(Place { line: Line::first(text), offset: 0 });
        Mismatch::new(name, show(&expected), found.map_or(END.into(), |found| show(&found)))
    }
}
