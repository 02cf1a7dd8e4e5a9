//! Deciding which loop of the source a sampled instruction belongs to.
//!
//! The loops come from another compile than the instruction, which may have inlined other calls.
//! What the two share is lines, and the names of the functions that the lines are in.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::iter;
use std::path::Path;

use flagtune_analyze::{Location, LoopReport};
use flagtune_measure::{Frame, demangle};

/// A loop in one of the functions of a dump.
pub(super) struct DumpedLoop {
    /// The function's demangled name.
    pub function: String,
    /// With `parent` as an index among all the candidates.
    pub report: LoopReport,
}

/// A file's name and a line in it. Folders are spelled in too many ways to compare.
type Line<'a> = (&'a OsStr, u32);

pub(super) struct Matcher<'a> {
    candidates: &'a [DumpedLoop],
    /// Of the hot function. The other compile may have inlined it into them.
    callers: &'a [String],
    by_line: HashMap<Line<'a>, Vec<usize>>,
}

impl<'a> Matcher<'a> {
    pub fn new(candidates: &'a [DumpedLoop], callers: &'a [String]) -> Self {
        let mut by_line = HashMap::<_, Vec<_>>::new();
        for (index, DumpedLoop { report, .. }) in candidates.iter().enumerate() {
            for location in report.lines.iter().chain(&report.location) {
                by_line.entry(line_of(location)).or_default().push(index);
            }
        }
        Self { candidates, callers, by_line }
    }

    /// The loop of an instruction in the linked function `hot`.
    pub fn loop_of(&self, hot: &str, frames: &[Frame]) -> Option<usize> {
        let names = names(hot, frames);
        let lines: Vec<Line> = frames.iter().map(|it| (file_name(&it.file), it.line)).collect();
        let rank = |&index: &usize| {
            let DumpedLoop { function, report } = &self.candidates[index];
            let is_named = names.iter().any(|name| name == function);
            let is_alike = names.iter().any(|name| stem(name) == stem(function));
            if !is_alike && !self.callers.contains(function) {
                return None;
            }
            // An inlined helper's line is in every loop that calls it; the call's line is not.
            let has = |line: &&Line| {
                let holders = self.by_line.get(*line).map_or(&[][..], Vec::as_slice);
                self.outwards(index).any(|it| holders.contains(&it))
            };
            // A call that was inlined may have left no line, but it is below its loop's first.
            let below_start = report.location.as_ref().map(line_of).and_then(|(file, start)| {
                let same_file = lines.iter().filter(|(other, _)| *other == file);
                same_file.filter_map(|(_, line)| line.checked_sub(start)).min()
            });
            let calls = lines.iter().filter(has).count();
            let kinship = (function == hot, is_named, is_alike);
            Some((kinship, calls, below_start.map(Reverse), report.depth))
        };
        lines.iter().find_map(|line| {
            let ranked = self.by_line.get(line)?.iter().filter_map(|it| Some((rank(it)?, *it)));
            ranked.max_by_key(|&(rank, index)| (rank, Reverse(index))).map(|(_, index)| index)
        })
    }

    /// A loop, and then each loop around it.
    fn outwards(&self, index: usize) -> impl Iterator<Item = usize> {
        iter::successors(Some(index), |&index| self.candidates[index].report.parent)
    }
}

/// The functions that an instruction's loop may be in, in a dump.
pub(super) fn names(hot: &str, frames: &[Frame]) -> Vec<String> {
    let inlined = frames.iter().filter_map(|frame| frame.function.as_deref()).map(demangle);
    iter::once(hot.into()).chain(inlined).collect()
}

/// A name without scope, template arguments or Fortran's underscores. Debug information has no
/// more than that for some functions.
pub(crate) fn stem(name: &str) -> &str {
    let mut depth = 0;
    let is_outside = |&(_, c): &(usize, char)| {
        depth += i32::from(c == '>') - i32::from(c == '<');
        depth <= 0 && c != '<'
    };
    let end = name.char_indices().rev().find(is_outside).map_or(0, |(at, c)| at + c.len_utf8());
    name[..end].trim_end_matches([':', '_']).rsplit("::").next().unwrap_or(name)
}

fn line_of(location: &Location) -> Line<'_> {
    (file_name(Path::new(&*location.file)), location.line)
}

fn file_name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use flagtune_analyze::{Bound, Counts};

    use super::*;

    /// The first of `lines` is where the loop starts.
    fn candidate(function: &str, parent: Option<usize>, lines: &[u32]) -> DumpedLoop {
        let at = |&line| Location { file: "../src/a.c".into(), line, column: 0 };
        let report = LoopReport {
            location: lines.first().map(at),
            lines: lines.iter().map(at).collect(),
            parent,
            depth: usize::from(parent.is_some()),
            trips: None,
            counts: Counts::default(),
            bound: Bound::Integer,
            uncounted: Vec::new(),
            advice: Vec::new(),
        };
        DumpedLoop { function: function.into(), report }
    }

    fn matched(candidates: &[DumpedLoop], frames: &[(&str, u32)]) -> Option<usize> {
        let frame = |&(function, line): &(&str, u32)| Frame {
            column: 0,
            file: "/home/src/a.c".into(),
            line,
            function: Some(function.into()),
        };
        let hot = frames.last().unwrap().0;
        let frames: Vec<_> = frames.iter().map(frame).collect();
        Matcher::new(candidates, &["caller".into()]).loop_of(hot, &frames)
    }

    #[test]
    fn a_line_in_two_nested_loops_goes_to_the_inner_one() {
        let nest = [candidate("f", None, &[10, 11]), candidate("f", Some(0), &[11, 12])];
        assert_eq!(
            [10, 11, 20].map(|line| matched(&nest, &[("f", line)])),
            [Some(0), Some(1), None]
        );
    }

    #[test]
    fn a_helper_that_several_loops_inline_goes_to_the_loop_that_called_it() {
        let loops = [
            candidate("f", None, &[10, 2]),
            candidate("f", None, &[20, 2]),
            candidate("g", None, &[21, 2]),
        ];
        assert_eq!(matched(&loops, &[("at", 2), ("f", 11)]), Some(0));
        assert_eq!(matched(&loops, &[("at", 2), ("f", 22)]), Some(1));
    }

    #[test]
    fn a_loop_is_found_in_a_function_that_only_the_real_build_inlined() {
        let loops =
            [candidate("main", None, &[30, 31]), candidate("ns::sweep<float>", None, &[5, 6])];
        assert_eq!(matched(&loops, &[("sweep<float>", 6), ("main", 31)]), Some(1));
    }

    #[test]
    fn a_loop_is_found_in_a_function_that_only_the_dump_inlined() {
        let loops = [candidate("stranger", None, &[5]), candidate("caller", None, &[5])];
        assert_eq!(matched(&loops, &[("fold", 5)]), Some(1));
    }

    #[test]
    fn each_instance_of_a_template_has_its_own_loop() {
        let loops = [candidate("dot<float>", None, &[5]), candidate("dot<double>", None, &[5])];
        assert_eq!(matched(&loops, &[("dot<double>", 5)]), Some(1));
    }

    #[test]
    fn a_stem_is_the_last_plain_part_of_a_name() {
        for name in ["go", "go_", "a::go<b::c<d>>", "<a::B as c::D>::go", "a::go::<u8>"] {
            assert_eq!(stem(name), "go");
        }
    }
}
