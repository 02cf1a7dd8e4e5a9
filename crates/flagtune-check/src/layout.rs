//! Streams whose lines come and go, or change places, between the baseline's runs.
//!
//! A line's place then says nothing, so lines are told apart by their words. Those of a kind that
//! every run has equally often are put in a fixed order, and compared like any other stream.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::filter::Filter;
use crate::line::{Line, lines};
use crate::token::{Kind, tokens_around};

/// A hash of a line's plain words.
type Wording = u64;

pub struct Layout {
    kinds: HashMap<Wording, LineKind>,
    /// Some wording was in only one run, so yet others are to be expected.
    has_novelties: bool,
    /// The kinds do not come in a fixed order.
    is_interleaved: bool,
}

enum LineKind {
    /// Every run has the same number of them.
    Counted { is_shuffled: bool },
    /// Their number varies. Every run that has enough starts and ends with these.
    Passing { example: Vec<u8>, first: Vec<Vec<u8>>, last: Option<Vec<u8>> },
}

/// A line that breaks a layout.
pub struct Misfit {
    pub expected: Vec<u8>,
    pub found: Option<Vec<u8>>,
}

impl Layout {
    /// `None` if the runs have the same kinds of line in the same order.
    pub fn of(runs: &[&[u8]], filter: &Filter) -> Option<Self> {
        let worded: Vec<_> = runs.iter().map(|run| worded(run, filter)).collect();
        let mut by_wording = HashMap::<Wording, Vec<Vec<&[u8]>>>::new();
        for (run, lines) in worded.iter().enumerate() {
            for &(wording, line) in lines {
                by_wording.entry(wording).or_insert_with(|| vec![Vec::new(); runs.len()])[run]
                    .push(line);
            }
        }
        let is_novel =
            |runs: &Vec<Vec<&[u8]>>| runs.iter().filter(|it| !it.is_empty()).count() == 1;
        let has_novelties = by_wording.values().any(is_novel);
        let kinds: HashMap<_, _> =
            by_wording.into_iter().map(|(wording, runs)| (wording, LineKind::of(runs))).collect();
        let order = |run: usize| {
            let wordings = worded[run].iter().map(|&(wording, _)| wording);
            wordings.filter(|wording| matches!(kinds[wording], LineKind::Counted { .. }))
        };
        let is_interleaved = (1..runs.len()).any(|run| order(run).ne(order(0)));
        let layout = Self { kinds, has_novelties, is_interleaved };
        (layout.is_unordered() || !layout.passing().is_empty()).then_some(layout)
    }

    pub fn is_unordered(&self) -> bool {
        let is_shuffled = |kind: &LineKind| matches!(kind, LineKind::Counted { is_shuffled: true });
        self.is_interleaved || self.kinds.values().any(is_shuffled)
    }

    /// A line of each kind that comes and goes, and whether the last of its kind is a result.
    pub fn passing(&self) -> Vec<(&[u8], bool)> {
        let passing = self.kinds.values().filter_map(|kind| match kind {
            LineKind::Passing { example, last, .. } => Some((&example[..], last.is_some())),
            LineKind::Counted { .. } => None,
        });
        let mut passing: Vec<_> = passing.collect();
        passing.sort_unstable();
        passing
    }

    /// The lines of `stream` that every run has, in a fixed order.
    pub fn arrange(&self, stream: &[u8], filter: &Filter) -> Vec<u8> {
        let mut kept = worded(stream, filter);
        kept.retain(|(wording, _)| match self.kinds.get(wording) {
            Some(kind) => matches!(kind, LineKind::Counted { .. }),
            None => !self.has_novelties,
        });
        if self.is_unordered() {
            kept.sort_by_key(|&(wording, line)| match self.kinds.get(&wording) {
                Some(LineKind::Counted { is_shuffled: true }) => (wording, line),
                _ => (wording, &[][..]),
            });
        }
        let mut arranged = Vec::new();
        for (_, line) in kept {
            arranged.extend_from_slice(line.strip_suffix(b"\n").unwrap_or(line));
            arranged.push(b'\n');
        }
        arranged
    }

    /// Checks what is steady in the lines that [`arrange`](Self::arrange) leaves out.
    pub fn check_passing(&self, stream: &[u8], filter: &Filter) -> Result<(), Misfit> {
        let mut by_wording = HashMap::<Wording, Vec<&[u8]>>::new();
        for (wording, line) in worded(stream, filter) {
            by_wording.entry(wording).or_default().push(line);
        }
        for (wording, kind) in &self.kinds {
            let LineKind::Passing { first, last, .. } = kind else { continue };
            let mut found = by_wording.remove(wording).unwrap_or_default();
            let ending = last.as_ref().map(|last| (last, found.pop()));
            let beginning = first.iter().zip(found.into_iter().map(Some));
            if let Some((expected, found)) =
                beginning.chain(ending).find(|(expected, found)| Some(&expected[..]) != *found)
            {
                return Err(Misfit { expected: expected.clone(), found: found.map(Vec::from) });
            }
        }
        Ok(())
    }
}

impl LineKind {
    /// From the lines of one wording in each run.
    fn of(mut runs: Vec<Vec<&[u8]>>) -> Self {
        let are_equal = |runs: &[Vec<&[u8]>]| runs.iter().all(|run| *run == runs[0]);
        if runs.iter().all(|run| run.len() == runs[0].len()) {
            let were_equal = are_equal(&runs);
            runs.iter_mut().for_each(|run| run.sort_unstable());
            return Self::Counted { is_shuffled: !were_equal && are_equal(&runs) };
        }
        let example = runs.iter().flatten().next().copied().unwrap_or_default();
        // A line that only repeats, such as `retrying`, may as well not come at all.
        let is_refrain = runs.iter().flatten().all(|&line| line == example);
        let ends_alike = !is_refrain && runs.iter().all(|run| run.last() == runs[0].last());
        let last = runs[0].last().filter(|_| ends_alike).map(|line| line.to_vec());
        if ends_alike {
            runs.iter_mut().for_each(|run| run.truncate(run.len() - 1));
        }
        let shared = (runs[0].iter().enumerate())
            .take_while(|&(index, line)| runs.iter().all(|run| run.get(index) == Some(line)));
        let first = shared.map(|(_, line)| line.to_vec()).collect();
        Self::Passing { example: example.into(), first, last }
    }
}

/// The lines that the filter does not drop, each with its wording.
fn worded<'a>(stream: &'a [u8], filter: &Filter) -> Vec<(Wording, &'a [u8])> {
    let mut holes = filter.holes(stream);
    let wording = |line: Line<'a>| {
        let mut hasher = DefaultHasher::new();
        for token in tokens_around(line, holes.in_line(line)?) {
            let is_in_name = matches!(line.text[..token.start], [.., b'/' | b'.' | b'-']);
            let is_plain = !is_in_name && !token.text.iter().any(u8::is_ascii_digit);
            if token.kind == Kind::Word && is_plain {
                token.text.hash(&mut hasher);
            }
        }
        Some((hasher.finish(), line.text))
    };
    lines(stream).filter_map(wording).collect()
}
