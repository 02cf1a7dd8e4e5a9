//! The parts of a line that are never compared: ignored text, a harness's tables and the
//! program's metric.

use std::borrow::Cow;
use std::ops::Range;

use regex::bytes::{CaptureLocations, Regex};

use crate::line::{Line, lines};
use crate::unit;

pub struct Filter {
    pub ignore: Vec<Regex>,
    /// Like `ignore`, but matched against a whole stream.
    pub tables: Vec<Regex>,
    pub metric: Option<Regex>,
}

impl Filter {
    /// Where the metric is in a stream, with its unit.
    pub fn metrics(&self, stream: &[u8]) -> Vec<Range<usize>> {
        let matches = self.metric.iter().flat_map(|metric| metric.captures_iter(stream));
        matches
            .filter_map(|groups| groups.iter().skip(1).flatten().next().or(groups.get(0)))
            .filter(|found| !found.is_empty())
            .map(|found| {
                let unit = unit::after_number(&stream[found.end()..]);
                found.start()..found.end() + unit.map_or(0, |(_, length)| length)
            })
            .collect()
    }

    /// What is left of a stream.
    pub fn apply<'a>(&self, stream: &'a [u8]) -> Cow<'a, [u8]> {
        if self.ignore.is_empty() && self.tables.is_empty() && self.metric.is_none() {
            return stream.into();
        }
        let (mut holes, mut left) = (self.holes(stream), Vec::new());
        for line in lines(stream) {
            let pieces = holes.in_line(line).into_iter().flat_map(|holes| line.pieces(holes));
            pieces.for_each(|(_, piece)| left.extend_from_slice(piece));
        }
        left.into()
    }

    pub fn holes(&self, stream: &[u8]) -> Holes<'_> {
        Holes {
            ignore: self.ignore.iter().map(Ignore::new).collect(),
            across_lines: (self.tables.iter())
                .map(|table| table.find_iter(stream).map(|found| found.range()).collect())
                .chain([self.metrics(stream)])
                .collect(),
            spans: Vec::new(),
        }
    }
}

/// Finds the holes in the lines of one stream, reusing its buffers.
pub struct Holes<'a> {
    ignore: Vec<Ignore<'a>>,
    /// Where each pattern for a whole stream matches, in order.
    across_lines: Vec<Vec<Range<usize>>>,
    spans: Vec<Range<usize>>,
}

impl Holes<'_> {
    /// The holes in a line, ordered by start; `None` if they leave it blank, which drops it.
    pub fn in_line(&mut self, line: Line) -> Option<&[Range<usize>]> {
        self.spans.clear();
        if line.is_past_end() {
            return Some(&self.spans);
        }
        for ignore in &mut self.ignore {
            ignore.find(line.content(), &mut self.spans);
        }
        for matches in &self.across_lines {
            let first = matches.partition_point(|found| found.end <= line.start);
            let here = matches[first..].iter().take_while(|found| found.start < line.end());
            self.spans.extend(here.map(|found| {
                found.start.saturating_sub(line.start)..found.end.min(line.end()) - line.start
            }));
        }
        self.spans.sort_unstable_by_key(|span| span.start);

        let is_blank = || line.pieces(&self.spans).all(|(_, piece)| piece.trim_ascii().is_empty());
        if !self.spans.is_empty() && is_blank() {
            return None;
        }
        self.spans.retain(|span| !span.is_empty());
        Some(&self.spans)
    }
}

/// One `--ignore` pattern.
pub struct Ignore<'a> {
    pattern: &'a Regex,
    only: Vec<usize>,
    groups: CaptureLocations,
}

impl<'a> Ignore<'a> {
    pub fn new(pattern: &'a Regex) -> Self {
        let names = pattern.capture_names().enumerate();
        let only = names.filter(|(_, name)| name.is_some_and(|name| name.starts_with("only")));
        let only = only.map(|(group, _)| group).collect();
        Ignore { pattern, only, groups: pattern.capture_locations() }
    }

    /// What it removes from a line.
    pub fn removed(&mut self, line: &[u8]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        self.find(line, &mut spans);
        spans
    }

    /// Appends what it removes from a line.
    pub fn find(&mut self, line: &[u8], spans: &mut Vec<Range<usize>>) {
        for found in self.pattern.find_iter(line) {
            let before = spans.len();
            if !self.only.is_empty() {
                self.pattern.captures_read_at(&mut self.groups, line, found.start());
                let groups = self.only.iter().filter_map(|&group| self.groups.get(group));
                spans.extend(groups.map(|(start, end)| start..end));
            }
            if spans.len() == before {
                spans.push(found.range());
            }
        }
    }
}
