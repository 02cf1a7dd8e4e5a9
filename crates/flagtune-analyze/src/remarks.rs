//! What a compiler says that it did to each loop, and why not.

use std::collections::HashMap;

use flagtune_toolchain::Family;

use crate::graph::Location;

/// The flags that make a compile print on stderr what [`Remarks::parse`] reads.
///
/// They go after the build's own flags, without [`dump_flags`](crate::dump_flags), in the C locale.
pub fn remark_flags(family: Family) -> &'static [&'static str] {
    match family {
        Family::Gcc => &["-fno-lto", "-w", "-fopt-info-vec-loop-optimized-missed-internals"],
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
        match family {
            Family::Gcc => remarks.read_gcc(messages),
            Family::Clang | Family::Rustc => remarks.read_llvm(messages, family),
        }
        remarks
    }

    /// GCC tries each vector size in turn, names the loop, and then gives the reason for the last
    /// size. That is often only that the size is too small for the type, so the first is kept.
    fn read_gcc<'a>(&mut self, messages: impl Iterator<Item = (Location, &'a str)>) {
        let mut first_reasons = HashMap::new();
        let mut failed_loop: Option<Location> = None;
        for (location, text) in messages {
            if let Some(start) = failed_loop.take() {
                let last = gcc_reason(text).unwrap_or_else(|| plain_reason(text));
                let reason = first_reasons.remove(&start).unwrap_or_else(|| last.clone());
                let statement = if reason == last { location } else { start.clone() };
                self.add(start, Remark::Missed(reason, statement));
            } else if text.starts_with("couldn't vectorize loop") {
                failed_loop = Some(location);
            } else if text.starts_with("loop vectorized") || text.contains("split to 0 loops") {
                self.add(location, Remark::Improved);
            } else if text.starts_with("loops interchanged") {
                self.add(location, Remark::Interchanged);
            } else if let Some(reason) = gcc_reason(text).filter(|it| !it.contains("basic block")) {
                first_reasons.entry(location).or_insert(reason);
            }
        }
    }

    /// LLVM gives its reasons, the most particular first, and then names the loop.
    fn read_llvm<'a>(
        &mut self,
        messages: impl Iterator<Item = (Location, &'a str)>,
        family: Family,
    ) {
        let mut first_reason = None;
        for (location, text) in messages {
            if let Some(reason) = text.strip_prefix("loop not vectorized: ") {
                first_reason.get_or_insert((plain_reason(reason), location));
                continue;
            }
            let reason = first_reason.take();
            if text.starts_with("vectorized loop") {
                self.add(location, Remark::Improved);
            } else if text.starts_with("the cost-model indicates that vectorization") {
                self.add(location.clone(), Remark::Missed(text.into(), location));
            } else if let Some((reason, statement)) = reason {
                // rustc places a `for` loop inside its iterator, which every such loop shares.
                if family == Family::Rustc && !statement.file.starts_with("/rustc/") {
                    self.add(statement.clone(), Remark::Obstacle(reason.clone()));
                }
                self.add(location, Remark::Missed(reason, statement));
            }
        }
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

/// The reason in a message by which GCC gives up on a vector size.
fn gcc_reason(text: &str) -> Option<String> {
    let too_dear =
        ["would need a runtime alias check", "some scalar iterations would need to be peeled"];
    if too_dear.contains(&text) {
        Some(format!("{text}, which -fvect-cost-model=very-cheap (the default at -O2) rules out"))
    } else if text.starts_with("statement clobbers memory") {
        Some("a call or assembly may change memory".into())
    } else if text.starts_with("Loop costings") {
        Some(plain_reason(text))
    } else {
        Some(plain_reason(text.strip_prefix("not vectorized")?.trim_start_matches([':', ',', ' '])))
    }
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
    let text = words.join(" ");
    text.trim_end_matches([':', '.', ' '])
        .trim_end_matches(" data-refs")
        .trim_end_matches(" between")
        .into()
}
