//! Binary streams, which have no fields: what varies in them is known by its place.

use std::ops::Range;

use crate::Circumstances;
use crate::basis::Basis;
use crate::circumstances::SHORTEST_TELLING;
use crate::field::shared_ends;
use crate::tolerance::{WIDEST_ALLOWANCE, WIDEST_REAL_SPREAD, multiple};
use crate::variation::have_ends;

/// As many bytes as a header spends on ids and times. More are not a header's.
const MOST_MASKED: usize = 32;

/// The size of a tar header, where its magic is, and where its time and checksum are.
const TAR_BLOCK: usize = 512;
const TAR_MAGIC: usize = 257;
const TAR_TIME: Range<usize> = 136..147;
const TAR_TIME_AND_CHECKSUM: Range<usize> = 136..156;

pub struct Binary {
    pub bytes: Vec<u8>,
    /// In order.
    pub masked: Vec<Range<usize>>,
    /// The one masked span may change its length.
    is_elastic: bool,
    /// Set if it is an array of reals that differ by rounding.
    pub reals: Option<Reals>,
    /// Whether too much is masked to be put down to a header.
    pub is_unexplained: bool,
}

#[derive(Clone, Copy)]
pub struct Reals {
    /// The size of each, and the offset of the first.
    layout: (usize, usize),
    pub relative: f64,
}

/// Whether it holds a control byte that terminals have no use for.
pub fn is_binary(bytes: &[u8]) -> bool {
    let is_data = |byte: &u8| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f);
    // A fold, unlike `any`, is vectorised.
    bytes.chunks(4096).any(|chunk| chunk.iter().fold(false, |seen, byte| seen | is_data(byte)))
}

impl Binary {
    pub fn learn(runs: &[&[u8]], basis: &Basis) -> Self {
        let first = runs[0];
        let is_elastic = runs.iter().any(|run| run.len() != first.len());
        let (masked, count) = if is_elastic {
            let (head, tail) = shared_ends(runs);
            let longest = runs.iter().map(|run| run.len()).max().unwrap_or(0);
            (Vec::from_iter(std::iter::once(head..first.len() - tail)), longest - head - tail)
        } else {
            let masked = varying(runs, basis);
            let count = masked.iter().map(Range::len).sum();
            (masked, count)
        };
        let is_header = count <= MOST_MASKED && 2 * count <= first.len();
        let reals = (!is_header && !is_elastic).then(|| Reals::of(runs, &masked)).flatten();
        Self {
            bytes: first.into(),
            masked: if reals.is_some() { Vec::new() } else { masked },
            is_elastic,
            reals,
            is_unexplained: !is_header && reals.is_none(),
        }
    }

    /// The error has the offsets of the first difference, in the baseline's bytes and in `found`.
    pub fn check(
        &self,
        found: &[u8],
        run: Option<&Circumstances>,
        basis: &Basis,
    ) -> Result<(), (usize, usize)> {
        let expected = &self.bytes[..];
        if expected == found {
            return Ok(());
        }
        if self.is_elastic {
            let (head, tail) = (self.masked[0].start, expected.len() - self.masked[0].end);
            let is_bounded = self.is_unexplained || found.len() <= head + tail + 2 * MOST_MASKED;
            if is_bounded && have_ends(expected, found, head, tail) {
                return Ok(());
            }
            let (same_head, same_tail) = shared_ends(&[expected, found]);
            let from_end = |bytes: &[u8]| bytes.len().saturating_sub(same_tail + 1);
            return Err(match same_head < head {
                true => (same_head, same_head),
                false => (from_end(expected), from_end(found)),
            });
        }
        let shared = expected.len().min(found.len());
        let is_masked = |offset: usize| {
            let next = self.masked.get(self.masked.partition_point(|span| span.end <= offset));
            next.is_some_and(|span| span.start <= offset)
        };
        let sides = (basis.circumstances.first().zip(run))
            .map(|(then, now)| [(expected, then), (found, now)]);
        // The leading bytes of a timing repeat in the baseline's runs, but not in a faster one.
        let is_in_timing = |offset: usize| {
            (offset.saturating_sub(7)..=offset).any(|start| {
                is_masked(start + 3)
                    && sides.is_some_and(|sides| sides.iter().all(|&it| is_duration(start, it)))
            })
        };
        let is_admitted = |offset: usize| {
            is_masked(offset)
                || is_in_timing(offset)
                || sides.is_some_and(|[one, other]| is_stamp(offset, one, other))
                || self.reals.is_some_and(|reals| {
                    distance(reals.layout, offset, expected, found)
                        .is_some_and(|it| it <= reals.relative)
                })
        };
        let wrong = (0..shared).find(|&at| expected[at] != found[at] && !is_admitted(at));
        let wrong = wrong.or((expected.len() != found.len()).then_some(shared));
        wrong.map_or(Ok(()), |offset| Err((offset, offset)))
    }
}

/// The spans that differ between `runs` of one length, apart from time stamps.
fn varying(runs: &[&[u8]], basis: &Basis) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    if runs.iter().all(|run| *run == runs[0]) {
        return spans;
    }
    let timed = |run: usize| Some((runs[run], basis.circumstances.get(run)?));
    for offset in 0..runs[0].len() {
        let differs = |run: usize| {
            runs[run][offset] != runs[0][offset]
                && !timed(0).zip(timed(run)).is_some_and(|(a, b)| is_stamp(offset, a, b))
        };
        match spans.last_mut() {
            _ if !(1..runs.len()).any(differs) => {}
            // One byte in 256 of a random stretch is the same by chance.
            Some(last) if last.end + 1 >= offset && last.len() >= 4 || last.end == offset => {
                last.end = offset + 1;
            }
            _ => spans.push(offset..offset + 1),
        }
    }
    spans
}

/// Whether the double at `start` is most of the run's time, in seconds.
fn is_duration(start: usize, (bytes, run): (&[u8], &Circumstances)) -> bool {
    let least = SHORTEST_TELLING.max(run.wall.as_secs_f64()) / 2.0;
    let seconds = bytes[start..].first_chunk().map(|double| f64::from_ne_bytes(*double));
    seconds.is_some_and(|seconds| seconds >= least && run.has_room_for(seconds))
}

/// Whether the byte at `offset` belongs to a stamp that gives the time of its own run in both.
fn is_stamp(offset: usize, one: (&[u8], &Circumstances), other: (&[u8], &Circumstances)) -> bool {
    let in_both = |second: &dyn Fn(&[u8]) -> Option<i64>| {
        [one, other].iter().all(|(bytes, run)| second(bytes).is_some_and(|it| run.includes(it)))
    };
    let is_integer = (offset.saturating_sub(3)..=offset).any(|start| {
        [u32::from_le_bytes, u32::from_be_bytes]
            .iter()
            .any(|read| in_both(&|bytes| Some(read(*bytes.get(start..)?.first_chunk()?).into())))
    });
    let in_tar_header = |bytes: &[u8]| {
        let header = bytes.get(offset - offset % TAR_BLOCK..)?;
        header.get(TAR_MAGIC..)?.strip_prefix(b"ustar")?;
        i64::from_str_radix(str::from_utf8(&header[TAR_TIME]).ok()?, 8).ok()
    };
    is_integer || TAR_TIME_AND_CHECKSUM.contains(&(offset % TAR_BLOCK)) && in_both(&in_tar_header)
}

impl Reals {
    /// Floats, doubles, or doubles after a Fortran record's length.
    const LAYOUTS: [(usize, usize); 3] = [(4, 0), (8, 0), (8, 4)];

    fn of(runs: &[&[u8]], varying: &[Range<usize>]) -> Option<Self> {
        Self::LAYOUTS.into_iter().find_map(|layout| {
            let mut widest = 0.0_f64;
            for offset in varying.iter().cloned().flatten() {
                for run in runs {
                    let apart = distance(layout, offset, runs[0], run)?;
                    widest = widest.max((apart <= WIDEST_REAL_SPREAD).then_some(apart)?);
                }
            }
            Some(Self { layout, relative: (widest * multiple(runs.len())).min(WIDEST_ALLOWANCE) })
        })
    }
}

/// The relative difference between the reals around `offset`, if both are ordinary numbers.
fn distance((size, first): (usize, usize), offset: usize, a: &[u8], b: &[u8]) -> Option<f64> {
    let start = offset - offset.checked_sub(first)? % size;
    let read = |bytes: &[u8]| match size {
        4 => Some(f32::from_ne_bytes(*bytes[start..].first_chunk()?))
            .filter(|real| real.is_normal())
            .map(f64::from),
        _ => Some(f64::from_ne_bytes(*bytes[start..].first_chunk()?)).filter(|it| it.is_normal()),
    };
    read(a).zip(read(b)).map(|(a, b)| ((a - b) / a).abs())
}
