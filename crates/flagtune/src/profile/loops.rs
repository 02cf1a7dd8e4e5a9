//! The hot loops of hot functions, from the compiler's view of their units.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::thread;

use flagtune_analyze::{
    Function, Location, LoopReport, Machine, Remarks, Stage, Uncounted, dump_flags, is_library,
    loops, parse, remark_flags,
};
use flagtune_measure::{Frame, Peaks, demangle};
use flagtune_toolchain::{BuildError, Compilation};

use super::lines::{Spot, shown_file, spots};
use super::matching::{DumpedLoop, Matcher, names, stem};
use super::{Advice, Bound, HotLoop};
use crate::error::{Error, Result};
use crate::lab::{Lab, SampledFunction};

/// A loop is hot with this share of its function's time.
const HOT_SHARE: f64 = 0.05;

/// What the compiler says of one source file or crate.
struct Dump {
    compilation: Compilation,
    /// With their demangled names.
    functions: Vec<(String, Function)>,
    remarks: Remarks,
}

/// The hot loops of each function, hottest first. What stood in the way is added to `notes`.
pub(super) fn hot_loops(
    lab: &Lab,
    functions: &[SampledFunction],
    peaks: &Peaks,
    notes: &mut Vec<String>,
) -> Result<Vec<Vec<HotLoop>>> {
    let spots: Vec<_> = functions.iter().map(spots).collect();
    let units: Vec<_> = functions.iter().zip(&spots).map(|(f, it)| units_of(lab, f, it)).collect();
    let dumps = read_units(lab, units.iter().flatten().copied().collect(), notes)?;
    let advisor = Advisor { root: &lab.config.root, peaks };
    let mut found = Vec::new();
    for ((function, spots), units) in functions.iter().zip(&spots).zip(&units) {
        if function.built_file.is_some() && units.is_empty() {
            notes.push(format!(
                "The loops of {} were not examined: it could not be traced to a source line. Is it \
                 assembly, from a library built elsewhere, or stripped by the build?",
                function.name
            ));
        }
        let own = dumps.iter().filter(|(unit, _)| units.contains(unit)).map(|(_, dump)| dump);
        found.push(advisor.function(function, spots, own));
    }
    Ok(found)
}

/// The function's own unit, and those whose code LTO has inlined into it.
fn units_of<'a>(lab: &'a Lab, function: &SampledFunction, spots: &[Spot]) -> BTreeSet<&'a str> {
    let frames = spots.iter().flat_map(|spot| &spot.frames);
    let files: HashSet<&Path> = frames.map(|frame| frame.file.as_path()).collect();
    let has_code = |unit: &&str| {
        let is_sampled = |file: &&Path| {
            let is_source = |it: &Compilation| {
                it.user_file(file).is_some_and(|file| Some(file) == it.user_file(&it.source))
            };
            file.file_name() == Path::new(unit).file_name()
                && lab.compilations(unit).iter().any(is_source)
        };
        function.unit.as_deref() == Some(unit) && !files.is_empty() || files.iter().any(is_sampled)
    };
    let units = lab.facts().into_iter().flat_map(|facts| &facts.units);
    units.map(|unit| unit.source.as_str()).filter(has_code).collect()
}

fn read_units<'a>(
    lab: &Lab,
    units: BTreeSet<&'a str>,
    notes: &mut Vec<String>,
) -> Result<Vec<(&'a str, Dump)>> {
    let compilations = |unit| lab.compilations(unit).into_iter().map(move |it| (unit, it));
    let jobs: Vec<_> = units.into_iter().flat_map(compilations).collect();
    let mut dumps = Vec::new();
    for batch in jobs.chunks(2 * lab.config.jobs) {
        let results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = batch.iter().map(|(_, it)| scope.spawn(|| read(it))).collect();
            threads.into_iter().map(|it| it.join().expect("reading does not panic")).collect()
        });
        for ((unit, _), result) in batch.iter().zip(results) {
            match result {
                Ok(dump) => dumps.push((*unit, dump)),
                Err(error @ BuildError::Failed { .. }) => {
                    notes.push(format!("The loops in {unit} were not examined: {error}"));
                }
                Err(error) => return Err(Error::from(error)),
            }
        }
    }
    Ok(dumps)
}

fn read(compilation: &Compilation) -> Result<Dump, BuildError> {
    let family = compilation.compiler.family;
    thread::scope(|scope| {
        let remarks = scope.spawn(|| compilation.diagnostics(remark_flags(family)));
        let flags = |output: &Path| dump_flags(family, Stage::Source, &compilation.words(), output);
        let functions = parse(family, &compilation.dump(flags)?).into_iter();
        let functions = functions.map(|function| (demangle(&function.symbol), function)).collect();
        let remarks = Remarks::parse(family, &remarks.join().expect("a compile does not panic")?);
        Ok(Dump { compilation: compilation.clone(), functions, remarks })
    })
}

/// Describes loops for the user of one folder and one machine.
struct Advisor<'a> {
    root: &'a Path,
    peaks: &'a Peaks,
}

impl Advisor<'_> {
    fn function<'a>(
        &self,
        function: &SampledFunction,
        spots: &[Spot],
        dumps: impl Iterator<Item = &'a Dump>,
    ) -> Vec<HotLoop> {
        let callers: Vec<_> = function.callers.iter().map(|it| it.name.clone()).collect();
        let names = spots.iter().flat_map(|it| names(&function.name, &it.frames));
        let names: Vec<_> = names.chain(callers.iter().cloned()).collect();
        let (candidates, homes) = self.candidates(&names, dumps);
        let matcher = Matcher::new(&candidates, &callers);

        // A loop that was inlined twice is listed once, with the counts of its hotter copy.
        let mut places = BTreeMap::<Location, BTreeMap<usize, f64>>::new();
        for Spot { frames, share } in spots {
            if let Some(index) = matcher.loop_of(&function.name, frames)
                && let Some(start) = &candidates[index].report.location
            {
                let copies = places.entry(users_line(start, frames)).or_default();
                *copies.entry(index).or_default() += share;
            }
        }
        let merge = |(place, copies): (Location, BTreeMap<usize, f64>)| {
            let (&index, _) = copies.iter().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
            Some((index, place, copies.values().sum::<f64>()))
        };
        let mut hot: Vec<_> = places.into_iter().filter_map(merge).collect();
        hot.retain(|(.., share)| *share >= HOT_SHARE * function.share);
        hot.sort_by(|(.., a), (.., b)| b.total_cmp(a));

        let describe = |(index, place, share): &(usize, Location, f64)| {
            self.describe(&candidates[*index].report, place, *share, homes[*index])
        };
        hot.iter().map(describe).collect()
    }

    /// The loops of the functions that may have one of the names, and the unit of each.
    fn candidates<'a>(
        &self,
        names: &[String],
        dumps: impl Iterator<Item = &'a Dump>,
    ) -> (Vec<DumpedLoop>, Vec<&'a Compilation>) {
        // Of a described machine's cache nothing is known; this is a common size.
        let cache = self.peaks.caches.last().map_or(32 << 20, |cache| cache.bytes);
        let machine = Machine::new(self.peaks.flops, self.peaks.memory, cache);
        let stems: HashSet<&str> = names.iter().map(|name| stem(name)).collect();
        let (mut candidates, mut homes) = (Vec::new(), Vec::new());
        for dump in dumps {
            for (name, function) in dump.functions.iter().filter(|it| stems.contains(stem(&it.0))) {
                let first = candidates.len();
                for mut report in loops(function, &machine, &dump.remarks) {
                    report.parent = report.parent.map(|parent| first + parent);
                    candidates.push(DumpedLoop { function: name.clone(), report });
                    homes.push(&dump.compilation);
                }
            }
        }
        (candidates, homes)
    }

    fn describe(
        &self,
        report: &LoopReport,
        location: &Location,
        share: f64,
        home: &Compilation,
    ) -> HotLoop {
        let counts = report.counts;
        let bound = match report.bound {
            flagtune_analyze::Bound::Memory => Bound::Memory,
            flagtune_analyze::Bound::Compute => Bound::Compute,
            flagtune_analyze::Bound::Integer => Bound::Integer,
        };
        let intensity = counts.intensity();
        let reachable = |bandwidth: f64| intensity.unwrap_or(0.0) * bandwidth;
        let fast_enough = self.peaks.caches.iter().rfind(|cache| {
            bound == Bound::Memory && reachable(cache.bandwidth) >= self.peaks.flops
        });
        let advice = report.advice.iter().map(|advice| {
            let at = if is_library(&advice.location.file) { location } else { &advice.location };
            Advice {
                kind: advice.change.name().into(),
                file: self.file(at, home),
                line: at.line,
                text: advice.to_string(),
            }
        });
        HotLoop {
            file: self.file(location, home),
            line: location.line,
            share: share.min(1.0),
            flops: counts.flops as f64,
            bytes: counts.bytes() as f64,
            bytes_read: counts.bytes_read as f64,
            bytes_written: counts.bytes_written as f64,
            trips: report.trips,
            intensity,
            bound,
            compute_bound_in: fast_enough.map(|cache| cache.level),
            uncounted: report.uncounted.iter().cloned().map(demangled).collect(),
            advice: advice.collect(),
        }
    }

    fn file(&self, location: &Location, home: &Compilation) -> String {
        shown_file(Path::new(&*location.file), home, self.root)
    }
}

/// Where a loop starts or, if that is in a standard library, the call that was inlined to bring it.
fn users_line(start: &Location, frames: &[Frame]) -> Location {
    let mut lines = frames.iter().map(|it| Location {
        file: it.file.to_string_lossy().into(),
        line: it.line,
        column: 0,
    });
    // The frames before the library's are a callback's.
    let in_library = is_library(&start.file) && lines.any(|it| is_library(&it.file));
    lines.find(|it| in_library && !is_library(&it.file)).unwrap_or_else(|| start.clone())
}

fn demangled(mut uncounted: Uncounted) -> String {
    if let Uncounted::Call { callee: Some(name), .. } = &mut uncounted {
        *name = demangle(name);
    }
    uncounted.to_string()
}
