//! What a compiler says that it did to each loop, and why not.

use std::collections::HashMap;

use flagtune_toolchain::Family;

use crate::graph::Location;

/// The flags that make a compile print on stderr what [`Remarks::parse`] reads.
///
/// They go after the build's own flags, without [`dump_flags`](crate::dump_flags), in the C locale.
pub fn remark_flags(family: Family) -> &'static [&'static str] {
    match family {
        Family::Gcc => &["-fno-lto", "-w", "-fopt-info-vec-loop-optimized-missed"],
        Family::Clang => &[
            "-fno-lto",
            "-w",
            "-fno-caret-diagnostics",
            "-fno-color-diagnostics",
            "-Rpass=loop-vectorize",
            "-Rpass-missed=loop-vectorize",
            "-Rpass-analysis=loop-vectorize",
        ],
        Family::Rustc => {
            &["-Cremark=loop-vectorize", "-Cdebuginfo=line-tables-only", "-Ccodegen-units=1"]
        }
    }
}

/// The remarks of one compile.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    by_line: HashMap<u32, Vec<(Location, Remark)>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Remark {
    /// Vectorised, or replaced by a library call.
    Improved,
    Interchanged,
    /// Why the loop here is not vectorised, and the statement at fault.
    Missed(String, Location),
    /// Why the loop around this statement is not vectorised.
    Obstacle(String),
}

impl Remarks {
    /// Reads a compiler's stderr, ignoring whatever is not a remark.
    pub fn parse(family: Family, stderr: &str) -> Self {
        let mut remarks = Self::default();
        let messages = stderr.lines().filter_map(|line| message(family, line));
        // GCC names a loop and then gives the reason. LLVM does the reverse.
        let mut failed_loop = None;
        let mut reason = None;
        for (location, text) in messages {
            let because =
                text.split_once("not vectorized: ").map(|(_, reason)| plain_reason(reason));
            if text.starts_with("loop vectorized")
                || text.starts_with("vectorized loop")
                || text.contains("split to 0 loops")
            {
                (failed_loop, reason) = (None, None);
                remarks.add(location, Remark::Improved);
            } else if text.starts_with("loops interchanged") {
                remarks.add(location, Remark::Interchanged);
            } else if text.starts_with("couldn't vectorize loop") {
                failed_loop = Some(location);
            } else if text.starts_with("the cost-model indicates that vectorization") {
                reason = None;
                remarks.add(location.clone(), Remark::Missed(text.into(), location));
            } else if family == Family::Gcc {
                let clobbers = text
                    .strip_prefix("statement clobbers memory")
                    .map(|_| "a call or assembly may change memory".into());
                if let Some(start) = failed_loop.take() {
                    let why = because.or(clobbers).unwrap_or_else(|| plain_reason(text));
                    remarks.add(start, Remark::Missed(why, location));
                }
            } else if let Some(because) = because {
                reason.get_or_insert((because, location));
            } else if text.starts_with("loop not vectorized")
                && let Some((because, statement)) = reason.take()
            {
                // rustc places a `for` loop inside its iterator, which every such loop shares.
                if family == Family::Rustc && !statement.file.starts_with("/rustc/") {
                    remarks.add(statement.clone(), Remark::Obstacle(because.clone()));
                }
                remarks.add(location, Remark::Missed(because, statement));
            }
        }
        remarks
    }

    fn add(&mut self, location: Location, remark: Remark) {
        self.by_line.entry(location.line).or_default().push((location, remark));
    }

    fn at(&self, place: &Location) -> impl Iterator<Item = &Remark> + Clone {
        let on_line = self.by_line.get(&place.line).into_iter().flatten();
        let here = |at: &Location| {
            at.is_in(&place.file) && (place.column == 0 || at.column == place.column)
        };
        on_line.filter(move |(at, _)| here(at)).map(|(_, remark)| remark)
    }

    pub(crate) fn interchanged(&self, start: &Location) -> bool {
        self.at(start).any(|remark| *remark == Remark::Interchanged)
    }

    /// Why no copy of the loop at `start`, whose code is on `lines`, was vectorised, and where.
    pub(crate) fn why_scalar<'a>(
        &'a self,
        start: &'a Location,
        lines: &'a [Location],
    ) -> Option<(&'a str, &'a Location)> {
        if self.at(start).any(|remark| matches!(remark, Remark::Improved | Remark::Interchanged)) {
            return None;
        }
        let missed = self.at(start).find_map(|remark| match remark {
            Remark::Missed(reason, at) => {
                let own = lines.iter().find(|line| {
                    line.line == at.line && line.is_in(&start.file) && line.is_in(&at.file)
                });
                Some((reason.as_str(), own.unwrap_or(start)))
            }
            _ => None,
        });
        missed.or_else(|| {
            lines.iter().find_map(|line| {
                self.at(line).find_map(|remark| match remark {
                    Remark::Obstacle(reason) => Some((reason.as_str(), line)),
                    _ => None,
                })
            })
        })
    }
}

/// Splits a remark into its location and its text.
fn message(family: Family, line: &str) -> Option<(Location, &str)> {
    let (place, text) = match family {
        Family::Gcc => {
            line.split_once(": missed: ").or_else(|| line.split_once(": optimized: "))?
        }
        Family::Clang => line.split_once(": remark: ")?,
        Family::Rustc => {
            let (place, rest) = line.strip_prefix("note: ")?.split_once(" loop-vectorize (")?;
            (place, rest.split_once("): ")?.1)
        }
    };
    let (rest, column) = place.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    let location =
        Location { file: file.into(), line: line.parse().ok()?, column: column.parse().ok()? };
    Some((location, text.split(" [-Rpass").next()?.trim()))
}

/// A reason without the GIMPLE that GCC appends to it.
fn plain_reason(reason: &str) -> String {
    let is_code = |word: &&str| {
        let numbered = word
            .rsplit_once('_')
            .is_some_and(|(_, version)| version.starts_with(|it: char| it.is_ascii_digit()));
        numbered || word.starts_with(['*', '=']) || word.contains(['[', '{']) || *word == "MEM"
    };
    let words: Vec<_> = reason.split(' ').take_while(|word| !is_code(word)).collect();
    words.join(" ").trim_end_matches([':', '.', ' ']).trim_end_matches(" between data-refs").into()
}
