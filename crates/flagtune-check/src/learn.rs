//! From the streams of the baseline's runs to a reference for each.

use std::borrow::Cow;
use std::sync::Arc;

use crate::basis::Basis;
use crate::binary::{Binary, is_binary};
use crate::explain::{Explainer, as_rounding, clock};
use crate::field::{Field, differing, has_steady_outcome};
use crate::label::Meaning;
use crate::layout::Layout;
use crate::reference::{Content, Reference, Text};
use crate::timing::Series;
use crate::token::tokens;
use crate::unit::Mask;
use crate::variation::{Shapes, Variation};

/// A bound on the clocks that each varying number is compared with.
const MOST_CLOCKS: usize = 32;

/// One stream in every run of the baseline, with its lines in step.
pub struct Aligned<'a> {
    name: &'a str,
    size: usize,
    runs: Vec<Cow<'a, [u8]>>,
    is_binary: bool,
}

/// What was learnt of one stream.
pub struct Lesson<'a> {
    pub reference: Reference,
    pub runs: Vec<&'a [u8]>,
    /// The fields that vary for no known reason.
    pub unexplained: Vec<Field<'a>>,
    /// Whether it has a figure or verdict that every run agrees on.
    pub has_steady_outcome: bool,
}

impl<'a> Aligned<'a> {
    /// Also gives the layout, if it took one to bring the lines in step.
    pub fn new(name: &'a str, runs: Vec<&'a [u8]>, basis: &Basis) -> (Self, Option<Layout>) {
        let is_constant = runs.iter().all(|run| *run == runs[0]);
        let is_binary =
            runs[..if is_constant { 1 } else { runs.len() }].iter().any(|it| is_binary(it));
        let aligned = |texts| Self { name, size: runs[0].len(), runs: texts, is_binary };
        if is_binary {
            return (aligned(runs.iter().map(|run| basis.filter.apply(run)).collect()), None);
        }
        if let Some(layout) = (!is_constant).then(|| Layout::of(&runs, &basis.filter)).flatten() {
            let arrange = |run: &&[u8]| Cow::Owned(layout.arrange(run, &basis.filter));
            let arranged = aligned(runs.iter().map(arrange).collect());
            // A word that varies also changes a line's wording. Take the view that compares more.
            if compared(&arranged.runs(), basis) > compared(&runs, basis) {
                return (arranged, Some(layout));
            }
        }
        (aligned(runs.iter().map(|&run| run.into()).collect()), None)
    }

    fn runs(&self) -> Vec<&[u8]> {
        self.runs.iter().map(AsRef::as_ref).collect()
    }
}

/// How many bytes of the first run are the same in all. `None` if their lines are not in step.
fn compared(runs: &[&[u8]], basis: &Basis) -> Option<usize> {
    let varying: usize = differing(runs, basis)?.iter().map(|field| field.span.len()).sum();
    Some(basis.filter.apply(runs[0]).trim_ascii_end().len().saturating_sub(varying))
}

/// Learns all streams together, since a timing in one can explain a score in another.
pub fn learn<'a>(
    streams: &'a [Aligned],
    layouts: Vec<Option<Layout>>,
    basis: &Arc<Basis>,
) -> Vec<Lesson<'a>> {
    let fields_of = |stream: &'a Aligned| match stream.is_binary {
        true => Vec::new(),
        false => differing(&stream.runs(), basis).expect("aligned runs have equally many lines"),
    };
    let fields: Vec<_> = streams.iter().map(fields_of).collect();
    let clocks = streams.iter().flat_map(|stream| metric(stream, basis));
    let clocks = clocks.chain(fields.iter().flatten().filter_map(|field| clock(field, basis)));
    let clocks: Vec<_> = clocks.take(MOST_CLOCKS).collect();
    let outcomes: Vec<_> =
        streams.iter().zip(&fields).map(|(it, fields)| has_outcome(it, fields, basis)).collect();
    let has_result = outcomes.contains(&true);

    let all = streams.iter().zip(layouts).zip(fields).zip(outcomes);
    let lessons = all.map(|(((stream, layout), fields), has_steady_outcome)| {
        let (runs, mut unexplained) = (stream.runs(), Vec::new());
        let content = if stream.is_binary {
            Content::Binary(Binary::learn(&runs, basis))
        } else {
            let mut explainer = Explainer::new(basis, &clocks, has_result);
            let (mut variation, mut shapes) = (Variation::default(), Shapes::default());
            for field in fields {
                let Some(treatment) = explainer.treatment(&field) else { continue };
                variation.push(&field, treatment, &mut shapes);
                unexplained.extend((treatment.mask() == Some(Mask::Unexplained)).then_some(field));
            }
            Content::Text(Text { bytes: runs[0].into(), layout, variation, basis: basis.clone() })
        };
        let reference = Reference { name: stream.name.into(), size: stream.size, content };
        Lesson { reference, runs, unexplained, has_steady_outcome }
    });
    lessons.collect()
}

impl Lesson<'_> {
    /// Whether anything in it varies for no known reason.
    pub fn is_unexplained(&self) -> bool {
        match &self.reference.content {
            Content::Text(text) => text.layout.is_some() || !self.unexplained.is_empty(),
            Content::Binary(binary) => binary.is_unexplained,
        }
    }

    pub fn varies_in_a_result(&self) -> bool {
        self.unexplained.iter().any(|field| field.meaning == Meaning::Result)
    }
}

/// The first figure that `--metric` finds in a stream, as a clock.
fn metric(stream: &Aligned, basis: &Basis) -> Option<(Series, Mask)> {
    let figures = stream.runs.iter().map(|run| {
        let span = basis.filter.metrics(run).into_iter().next()?;
        tokens(&run[span]).next()
    });
    let figures: Vec<_> = figures.collect::<Option<_>>()?;
    let mask = if figures[0].evident_mask() == Some(Mask::Time) { Mask::Time } else { Mask::Rate };
    Some((Series::of(&figures)?, mask))
}

fn has_outcome(stream: &Aligned, fields: &[Field], basis: &Basis) -> bool {
    if stream.is_binary {
        return stream.runs.iter().all(|run| *run == stream.runs[0]);
    }
    let is_rounding =
        |field: &Field| field.tokens().and_then(|it| as_rounding(&it, false)).is_some();
    let vary: Vec<_> = fields.iter().filter(|it| !is_rounding(it)).map(Field::position).collect();
    has_steady_outcome(&stream.runs[0], &vary, basis)
}
