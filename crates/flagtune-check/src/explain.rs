//! Says why a field varies between the baseline's runs, and so how it is to be compared.

use std::collections::HashSet;

use crate::basis::Basis;
use crate::diff::Extent;
use crate::field::Field;
use crate::label::Meaning;
use crate::timing::{Series, WIDEST_STEADY_SPREAD};
use crate::token::{Kind, Token};
use crate::tolerance::{self, SMALLEST_RESIDUE, WIDEST_ALLOWANCE, WIDEST_REAL_SPREAD, multiple};
use crate::unit::Mask;
use crate::variation::{Treatment, fits};

/// Integers that differ by more than this share are counts rather than rounded sums. No clock
/// repeats this closely either.
const ROUNDING_SPREAD: f64 = 1e-9;
/// Below this, a value that varies is what rounding left of zero, and has no digits to agree on.
const LARGEST_RESIDUE: f64 = 1e-12;
/// However widely a figure varies, a candidate's may differ by this multiple of its spread.
const LEAST_MULTIPLE: f64 = 4.0;
/// Seconds since 1970 have been above this since 2001.
const LEAST_TIMESTAMP: f64 = 1e9;
/// A stream with more random words than this, and no label for them, is made of them.
const MOST_GUESSED_IDS: usize = 8;

/// Explains the fields of one stream.
pub struct Explainer<'a> {
    basis: &'a Basis,
    /// The timings and rates of all streams.
    clocks: &'a [(Series, Mask)],
    /// The words that were taken for ids by their looks alone. `None` if the output has no steady
    /// result, since such a word may then be the result, as a digest is.
    guessed: Option<HashSet<&'a [u8]>>,
}

impl<'a> Explainer<'a> {
    pub fn new(basis: &'a Basis, clocks: &'a [(Series, Mask)], has_steady_result: bool) -> Self {
        Self { basis, clocks, guessed: has_steady_result.then(HashSet::new) }
    }

    /// `None` if the user's tolerance covers it already.
    pub fn treatment(&mut self, field: &Field<'a>) -> Option<Treatment> {
        let (head, tail) = field.steady_ends();
        if field.extent == Extent::RestOfLine {
            return Some(Treatment::RestOfLine { tail });
        }
        let tokens = field.tokens();
        let as_value = tokens.as_ref().and_then(|tokens| self.as_value(field, tokens));
        let is_tolerated = |tokens: &Vec<Token>| {
            let mut others = tokens.iter().filter(|token| token.text != tokens[0].text);
            self.basis.tolerance.is_some_and(|it| others.all(|other| it.admits(&tokens[0], other)))
        };
        if as_value.is_some() || tokens.as_ref().is_some_and(is_tolerated) {
            return as_value;
        }
        Some(match self.as_name(field, (head, tail)) {
            None if tokens.is_some() => Treatment::Masked(Mask::Unexplained),
            mask => Treatment::Name { mask: mask.unwrap_or(Mask::Unexplained), head, tail },
        })
    }

    fn as_value(&self, field: &Field, tokens: &[Token]) -> Option<Treatment> {
        let is_now = |run: &crate::Circumstances, token: &Token| {
            run.is_now(token.text, false) || run.is_uptime(token)
        };
        let label = label_of(field, tokens);
        let Some(series) = Series::of(tokens) else { return label.map(Treatment::Masked) };
        let is_stamp = label == Some(Mask::Date)
            && (tokens[0].kind == Kind::Integer || tokens[0].value() >= Some(LEAST_TIMESTAMP));
        if is_stamp || self.basis.in_every_run(tokens, is_now) {
            return Some(Treatment::Masked(Mask::Date));
        }
        let label = label.map(|mask| if mask == Mask::Date { Mask::Time } else { mask });
        if let Some(clock) = as_clock(&series, label, field.meaning, self.basis) {
            return Some(clock);
        }
        if let Some(mask) = series.follows(self.clocks) {
            return Some(Treatment::Masked(mask));
        }
        let held = |mask| {
            let most = (2.0 * WIDEST_STEADY_SPREAD / series.spread()).max(LEAST_MULTIPLE);
            let multiple = multiple(tokens.len()).min(most);
            let is_result = series.is_doubtful(field.meaning, self.basis)
                && series.is_steadier_than_runs(self.basis);
            Treatment::Held {
                allowed: multiple * series.range(),
                relative: multiple * series.spread(),
                moves_as: (!is_result).then_some(mask),
            }
        };
        match label {
            Some(mask) if series.spread() > WIDEST_REAL_SPREAD => Some(held(mask)),
            _ => as_rounding(tokens, label.is_some()),
        }
    }

    fn as_name(&mut self, field: &Field<'a>, (head, tail): (usize, usize)) -> Option<Mask> {
        let cores: Vec<_> = field.texts.iter().map(|text| &text[head..text.len() - tail]).collect();
        let is_fraction =
            field.tokens().is_some_and(|it| it.iter().all(|it| it.kind == Kind::Real));
        if is_fraction {
            return None;
        }
        if self.basis.in_every_run(&cores, |run, core| run.has_pid_in(core)) {
            return Some(Mask::Id);
        }
        if self.basis.in_every_run(&field.texts, |run, text| run.is_now(text, false)) {
            return Some(Mask::Date);
        }
        let are_distinct = cores.iter().collect::<HashSet<_>>().len() == cores.len();
        let have_one_length = cores.iter().all(|core| core.len() == cores[0].len());
        let is_random = cores.iter().any(|core| is_no_word(core))
            || are_distinct && have_one_length && cores[0].len() >= 6 && cores.len() > 2;
        let is_known = field.meaning == Meaning::Masked(Mask::Id)
            || is_temporary(field)
            || cores.iter().all(|core| is_address(core));
        let may_be_guessed = field.meaning != Meaning::Result
            && are_distinct
            && cores.iter().all(|core| core.len() >= 4)
            && cores.iter().any(|core| core.iter().any(u8::is_ascii_alphabetic));
        let mut guess = || {
            self.guessed.as_mut().is_some_and(|guessed| {
                guessed.insert(cores[0]);
                guessed.len() <= MOST_GUESSED_IDS
            })
        };
        (is_random && (is_known || may_be_guessed && guess())).then_some(Mask::Id)
    }
}

/// The field as a clock that others may follow, if it surely is one.
pub fn clock(field: &Field, basis: &Basis) -> Option<(Series, Mask)> {
    field.meaning.mask().filter(|mask| matches!(mask, Mask::Time | Mask::Rate))?;
    let tokens = field.tokens()?;
    let mask = label_of(field, &tokens)?;
    let series = Series::of(&tokens)?;
    as_clock(&series, Some(mask), field.meaning, basis).map(|_| (series, mask))
}

/// What the field reads as, if its tokens in all runs can be that. An id is a name, not a value.
fn label_of(field: &Field, tokens: &[Token]) -> Option<Mask> {
    let mask = field.meaning.mask()?;
    (mask != Mask::Id && tokens.iter().all(|token| fits(mask, &tokens[0], token))).then_some(mask)
}

fn as_clock(
    series: &Series,
    label: Option<Mask>,
    meaning: Meaning,
    basis: &Basis,
) -> Option<Treatment> {
    let is_sure = |&mask: &Mask| series.is_unsteady(mask) && !series.is_doubtful(meaning, basis);
    if let Some(mask) = label.filter(is_sure) {
        return Some(Treatment::Masked(mask));
    }
    let may_be_time = label == Some(Mask::Time) || meaning == Meaning::Unknown;
    let unit = (may_be_time && series.spread() > ROUNDING_SPREAD)
        .then(|| series.unit_as_clock(label.is_some(), basis))??;
    Some(Treatment::Clock { unit })
}

/// A number that varies only as a sum does when its order changes.
pub fn as_rounding(tokens: &[Token], reads_as_timing: bool) -> Option<Treatment> {
    let (mut spread, mut size) = (0.0_f64, 0.0_f64);
    for token in tokens {
        let (first, value) = tolerance::values(&tokens[0], token).filter(|it| it.1.is_finite())?;
        (spread, size) = (spread.max((first - value).abs()), size.max(value.abs()));
    }
    let is_real = reads_as_timing || tokens.iter().any(|token| token.kind == Kind::Real);
    let narrow = if is_real { WIDEST_REAL_SPREAD } else { ROUNDING_SPREAD };
    let multiple = multiple(tokens.len());
    let (allowed, relative) = if size == 0.0 {
        (0.0, f64::EPSILON)
    } else if spread <= narrow * size {
        let relative = ((spread / size).max(f64::EPSILON) * multiple).min(WIDEST_ALLOWANCE);
        (relative * size, relative)
    } else if (SMALLEST_RESIDUE..=LARGEST_RESIDUE).contains(&size) {
        (size * multiple, f64::EPSILON * multiple)
    } else {
        return None;
    };
    Some(Treatment::Within { allowed, relative, reads_as_timing })
}

/// Whether it has a digit, or capitals among small letters, as `PASS` and `Failed` do not.
fn is_no_word(text: &[u8]) -> bool {
    let rest = text.get(1..).unwrap_or_default();
    text.iter().any(u8::is_ascii_digit)
        || rest.iter().any(u8::is_ascii_uppercase) && text.iter().any(u8::is_ascii_lowercase)
}

/// Whether it is part of a path, or named as temporary files are.
fn is_temporary(field: &Field) -> bool {
    let name = field.texts[0].to_ascii_lowercase();
    // After a digit, a slash makes a fraction.
    let is_in_path = match field.place.line.text[..field.span.start] {
        [.., b'0'..=b'9', b'/'] => field.extent == Extent::Name,
        [.., b'/'] => true,
        _ => false,
    };
    is_in_path || name.starts_with(b"tmp") || name.ends_with(b".tmp")
}

/// Whether it is where Linux puts a 64-bit program, its heap, its libraries or its stack.
fn is_address(text: &[u8]) -> bool {
    let Some(digits) = text.strip_prefix(b"0x") else { return false };
    let address = str::from_utf8(digits).ok().and_then(|it| u64::from_str_radix(it, 16).ok());
    address.is_some_and(|address| (1 << 46..1 << 48).contains(&address))
}
