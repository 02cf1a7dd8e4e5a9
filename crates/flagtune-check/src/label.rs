//! What the words before a field, or above its column, say that it is.

use crate::token::{Kind, Token, tokens};
use crate::unit::{self, Mask, is_one_of};

const TIMES: &[&str] = &[
    "time",
    "times",
    "timing",
    "timings",
    "timer",
    "elapsed",
    "took",
    "duration",
    "runtime",
    "walltime",
    "cputime",
    "wall",
    "wallclock",
    "clock",
    "clocks",
    "jiffies",
    "tsc",
    "rdtsc",
];
const RATES: &[&str] = &["speedup", "bitrate", "perf", "performance"];
/// Simulations compute these as often as benchmarks measure them.
const TIMES_OR_RESULTS: &[&str] = &["latency"];
const RATES_OR_RESULTS: &[&str] = &["throughput", "bandwidth", "speed", "rate"];
const MEMORIES: &[&str] = &["memory", "mem", "rss", "maxrss", "resident", "hwm"];
/// A rate of anything else, such as errors or growth, is a result.
const RATES_OF: &[&str] =
    &["best", "avg", "average", "mean", "peak", "bit", "frame", "data", "transfer", "hash"];
const DATES: &[&str] = &["date", "timestamp"];
const IDS: &[&str] = &[
    "id", "pid", "ppid", "tid", "uuid", "guid", "jobid", "address", "addr", "ptr", "pointer",
    "job", "session", "host", "hostid", "hostname", "nonce", "port", "inode",
];
const RESULTS: &[&str] = &[
    "result", "results", "sum", "checksum", "hash", "digest", "crc", "answer", "value", "error",
    "err", "residual", "norm", "energy", "count", "score", "loss", "step", "steps", "series", "md",
    "sha", "solution",
];
/// What follows one of these qualifies the label: "time for 100 steps" is a time.
const PREPOSITIONS: &[&str] =
    &["of", "for", "to", "in", "over", "per", "at", "after", "with", "on"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Meaning {
    #[default]
    Unknown,
    Result,
    Masked(Mask),
    /// A result or a measurement of the run, as `mean speed` is.
    Either(Mask),
}

impl Meaning {
    /// What it is if it is not a result.
    pub fn mask(self) -> Option<Mask> {
        match self {
            Self::Masked(mask) | Self::Either(mask) => Some(mask),
            Self::Unknown | Self::Result => None,
        }
    }
}

/// A label, read a token at a time.
#[derive(Default)]
pub struct Label<'a> {
    meaning: Meaning,
    last_word: &'a [u8],
    last_mark: u8,
    qualified: bool,
    brackets: usize,
}

impl<'a> Label<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        let mut label = Label::default();
        tokens(text).for_each(|token| label.read(&token));
        label
    }

    pub fn meaning(&self) -> Meaning {
        self.meaning
    }

    /// Whether a preposition has come since its meaning, as in `result of run`.
    pub fn is_qualified(&self) -> bool {
        self.qualified
    }

    /// Whether a number here is part of the label, as in `time[3]` or `time for 100 steps:`.
    pub fn takes_in(&self, token: &Token, next: Option<&Token>) -> bool {
        let goes_on = next.is_some_and(|next| next.kind == Kind::Word || next.text == b":");
        let qualifies = self.qualified && goes_on && !matches!(self.last_mark, b':' | b'=');
        token.kind == Kind::Integer && token.unit.is_none() && (self.brackets > 0 || qualifies)
    }

    /// Whether it names every number of a list, as `times:` does.
    pub fn is_plural(&self) -> bool {
        is_one_of(self.last_word, &["times", "timings"])
    }

    pub fn read(&mut self, token: &Token<'a>) {
        match (token.kind, token.text[0]) {
            (Kind::Word, _) => {
                // In `time: ok, x 5` or `timer: x=5`, a word after the colon starts a new label.
                if self.brackets == 0 && matches!(self.last_mark, b':' | b'=') {
                    *self = Label::default();
                }
                for (index, word) in words(token.text).enumerate() {
                    self.read_word(word, index > 0);
                }
                self.last_mark = 0;
            }
            (Kind::Mark, b',' | b';' | b'|' | b'{') if self.brackets == 0 => {
                *self = Label::default();
            }
            (Kind::Mark, b'"' | b'\'') => {}
            (Kind::Mark, mark) => {
                let opens_a_value = matches!(self.last_mark, b':' | b'=');
                match mark {
                    b'(' | b'[' if !opens_a_value => self.brackets += 1,
                    b')' | b']' => self.brackets = self.brackets.saturating_sub(1),
                    _ => {}
                }
                // `item(s)` is a plural, where `total (s)` is a unit.
                let is_plural = mark == b'(' && token.padding.is_empty();
                self.last_mark = if is_plural { 0 } else { mark };
            }
            _ => {}
        }
    }

    fn read_word(&mut self, word: &'a [u8], is_suffix: bool) {
        let divides = self.last_mark == b'/' || self.last_word.eq_ignore_ascii_case(b"per");
        let is_unit = is_suffix || matches!(self.last_mark, b'(' | b'[');
        let meaning = if divides && is_one_of(word, unit::SECOND) {
            let is_physical = is_one_of(self.last_word, unit::PHYSICAL);
            Some(if is_physical { Meaning::Result } else { Meaning::Masked(Mask::Rate) })
        } else if let Some(mask) = unit::of_word(word) {
            // A bare `s` is as likely to name a result.
            (is_unit || !is_one_of(word, &["s", "ps", "second"])).then_some(Meaning::Masked(mask))
        } else if self.qualified || self.brackets > 0 {
            None
        } else {
            self.meaning_of(word)
        };
        self.meaning = meaning.unwrap_or(self.meaning);
        self.qualified |= is_one_of(word, PREPOSITIONS);
        self.last_word = word;
    }

    fn meaning_of(&self, word: &[u8]) -> Option<Meaning> {
        if is_one_of(word, RESULTS) {
            return Some(Meaning::Result);
        }
        let is_other_rate = word.eq_ignore_ascii_case(b"rate")
            && !(self.last_word.is_empty() || is_one_of(self.last_word, RATES_OF));
        let is_modelled =
            is_one_of(self.last_word, &["simulated", "wind", "particle", "wave", "flow"]);
        let meanings = [
            (TIMES, Meaning::Masked(Mask::Time)),
            (RATES, Meaning::Masked(Mask::Rate)),
            (TIMES_OR_RESULTS, Meaning::Either(Mask::Time)),
            (RATES_OR_RESULTS, Meaning::Either(Mask::Rate)),
            (MEMORIES, Meaning::Masked(Mask::Memory)),
            (DATES, Meaning::Masked(Mask::Date)),
            (IDS, Meaning::Masked(Mask::Id)),
        ];
        let (_, meaning) = meanings.into_iter().find(|(words, _)| is_one_of(word, words))?;
        match meaning {
            _ if is_modelled || is_other_rate => Some(Meaning::Result),
            // These add nothing to `MB/s` in `MB/s speed`, or to `time` in `time mem`.
            Meaning::Either(mask) if self.meaning == Meaning::Masked(mask) => None,
            Meaning::Masked(Mask::Memory) if self.meaning != Meaning::Unknown => None,
            _ => Some(meaning),
        }
    }
}

/// The words of `wall_time`, `elapsedMs` or `time2`.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'_' || byte.is_ascii_digit())
        .flat_map(|part| part.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
}
