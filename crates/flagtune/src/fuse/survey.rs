//! Which fusions are legal in the files where the time goes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use flagtune_fuse::{Assumptions, Findings, Fusion};
use flagtune_measure::{Counter, may_read_errno};
use flagtune_toolchain::{Class, Compilation, Family, Freedom, Language};

use super::{Fused, Loops, RefusedFusion, clang};
use crate::error::{Error, Result};
use crate::lab::{Depth, Lab, SampledFunction};
use crate::objective::Quantity;
use crate::units::count;

/// No gain in a file with less of the time than this could be confirmed.
const LEAST_SHARE: f64 = 0.01;

/// With fewer samples than this, a file that has none may still be hot.
const FEWEST_SAMPLES: u64 = 200;

/// One of the user's sources.
pub(super) struct File {
    /// Relative to the root.
    pub path: PathBuf,
    pub text: Vec<u8>,
    /// As the build names it.
    unit: String,
}

pub(super) struct LegalFusion {
    pub file: Arc<File>,
    pub fusion: Fusion,
}

/// The legal fusions, the most promising first. Refusals and notes go to `fused`.
pub(super) fn candidates(
    lab: &Lab,
    clang: &str,
    scratch: &Path,
    fused: &mut Fused,
) -> Result<Vec<LegalFusion>> {
    let functions = sampled_functions(lab)?;
    let files = files(lab, &functions, &mut fused.notes)?;
    let mut candidates = Vec::new();
    for batch in files.chunks(lab.config.jobs) {
        let results: Vec<_> = thread::scope(|scope| {
            let start = |(file, compilations): &'_ (Arc<File>, Vec<Compilation>)| {
                let (file, compilations) = (Arc::clone(file), compilations.clone());
                scope.spawn(move || examine(lab, clang, &file, &compilations, scratch))
            };
            let threads: Vec<_> = batch.iter().map(start).collect();
            threads.into_iter().map(|it| it.join().expect("a proof does not panic")).collect()
        });
        for ((file, _), result) in batch.iter().zip(results) {
            let name = file.path.display();
            let findings = result?.unwrap_or_else(|complaint| {
                let complaint = lab.as_the_user_sees(&complaint);
                fused.notes.push(format!("Clang cannot read {name}: {complaint}"));
                Findings::default()
            });
            if findings.is_partial {
                fused.notes.push(format!("Part of {name} is too large to read."));
            }
            fused.refusals.extend(findings.refusals.into_iter().map(|refusal| RefusedFusion {
                loops: Loops {
                    file: file.path.clone(),
                    function: refusal.function,
                    lines: refusal.lines,
                },
                reason: refusal.reason,
            }));
            let fusions = findings.fusions.into_iter();
            candidates.extend(fusions.map(|fusion| LegalFusion { file: Arc::clone(file), fusion }));
        }
    }
    let shares: HashMap<&str, f64> =
        functions.iter().rev().map(|it| (&*it.symbol, it.share)).collect();
    let promise = |LegalFusion { fusion, .. }: &LegalFusion| {
        // A function that has no samples may have been inlined into one that has.
        let share = shares.get(&*fusion.symbol).copied().unwrap_or(LEAST_SHARE);
        share * fusion.traffic.saving(fusion.kind, 1.0)
    };
    candidates.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
    Ok(candidates)
}

/// Empty where samples cannot say what matters.
fn sampled_functions(lab: &Lab) -> Result<Vec<SampledFunction>> {
    let is_about_time = matches!(lab.config.objective.quantity, Quantity::Time | Quantity::Metric);
    if !is_about_time || lab.config.workloads.is_empty() || !Counter::TaskClock.is_available() {
        return Ok(Vec::new());
    }
    let sampled = lab.sample(&lab.baseline, Depth::Shares)?;
    if sampled.samples() < FEWEST_SAMPLES {
        return Ok(Vec::new());
    }
    lab.functions(&lab.baseline, &sampled)
}

/// The files that are worth parsing and can be patched, with each way that they are compiled.
fn files(
    lab: &Lab,
    functions: &[SampledFunction],
    notes: &mut Vec<String>,
) -> Result<Vec<(Arc<File>, Vec<Compilation>)>> {
    let share = |unit: Option<&str>| -> f64 {
        let own =
            functions.iter().filter(|it| it.built_file.is_some() && it.unit.as_deref() == unit);
        own.map(|function| function.share).sum()
    };
    let is_attributed = functions.iter().any(|function| function.unit.is_some());
    let (mut files, mut cold) = (Vec::<(Arc<File>, _)>::new(), 0);
    for unit in lab.facts().iter().flat_map(|facts| &facts.units) {
        let compilations = lab.compilations(&unit.source);
        let is_c = |it: &&Compilation| matches!(it.language, Language::C | Language::Cxx);
        let Some(compilation) = compilations.first().filter(is_c) else { continue };
        if is_attributed && share(Some(&unit.source)) + share(None) < LEAST_SHARE {
            cold += 1;
            continue;
        }
        let original = compilation.user_file(&compilation.source);
        let path = original.as_ref().and_then(|file| file.strip_prefix(&lab.config.root).ok());
        let Some(path) = path.filter(|path| lab.is_as_copied(path)) else {
            let why = "is generated, or outside this folder, so no patch is made for it";
            notes.push(format!("{} {why}.", unit.source));
            continue;
        };
        let text = fs::read(lab.config.root.join(path)).map_err(Error::io(&unit.source))?;
        let has_loops = text.windows(3).filter(|word| word == b"for").nth(1).is_some();
        if has_loops && files.iter().all(|(file, _)| file.path != path) {
            files.push((
                Arc::new(File { path: path.into(), text, unit: unit.source.clone() }),
                compilations,
            ));
        }
    }
    if cold > 0 {
        notes.push(format!("Left out: {} with under 1% of the time.", count(cold, "file")));
    }
    Ok(files)
}

/// What is legal in every way that the file is compiled, or why Clang cannot read it.
fn examine(
    lab: &Lab,
    clang: &str,
    file: &File,
    compilations: &[Compilation],
    scratch: &Path,
) -> Result<Result<Findings, String>> {
    let mut agreed: Option<Findings> = None;
    let is_loosened = matches!(lab.freedoms(None)?.files.get(&file.unit), Some(Freedom::Flag(_)));
    for compilation in compilations {
        let assumptions = Assumptions {
            strict_aliasing: has_strict_aliasing(&compilation.words()),
            visited_once: lab.config.options.visited_once,
            // A patch that brings in the first such instruction is rejected once it is built.
            products_must_stay: !lab.config.allows_rounding()
                && lab.baseline.image().is_some_and(|image| image.fused_multiply_adds > 0)
                && contracts_across_statements(compilation),
            arithmetic_must_stay: is_loosened,
            errno_must_stay: sets_errno(&compilation.words()) && needs_errno(lab),
        };
        let findings = match clang::parse(lab, clang, compilation, &file.text, scratch)? {
            Ok(unit) => unit.fusions(assumptions),
            Err(complaint) => return Ok(Err(complaint)),
        };
        match &mut agreed {
            Some(agreed) => agreed.fusions.retain(|fusion| findings.fusions.contains(fusion)),
            None => agreed = Some(findings),
        }
    }
    Ok(Ok(agreed.unwrap_or_default()))
}

/// GCC relies on strict aliasing only from `-O2` on, so code that is built lower may break it.
fn has_strict_aliasing(flags: &[String]) -> bool {
    let last =
        |is_wanted: fn(&str) -> bool| flags.iter().map(String::as_str).rfind(|it| is_wanted(it));
    match last(|flag| flag.ends_with("strict-aliasing") && flag.starts_with("-f")) {
        Some(flag) => flag == "-fstrict-aliasing",
        None => !matches!(
            last(|flag| flag.starts_with("-O")),
            None | Some("-O0" | "-O" | "-O1" | "-Og")
        ),
    }
}

/// Whether a build with these flags promises that the maths library sets `errno`.
fn sets_errno(flags: &[String]) -> bool {
    let promise = flags.iter().rev().find_map(|flag| match flag.as_str() {
        "-fmath-errno" | "-fno-fast-math" => Some(true),
        "-fno-math-errno" | "-ffast-math" | "-Ofast" => Some(false),
        _ => None,
    });
    promise.unwrap_or(true)
}

fn needs_errno(lab: &Lab) -> bool {
    let mut images = lab.baseline.built.iter().flat_map(|built| built.files());
    !lab.config.allow.contains(&Class::FastMath)
        && images.any(|(_, file)| may_read_errno(file).unwrap_or(true))
}

/// GCC does unless it is held to ISO C. Clang stays within an expression unless it is told otherwise.
fn contracts_across_statements(compilation: &Compilation) -> bool {
    let flags = compilation.words();
    let last = |option: &str| flags.iter().rev().find_map(|flag| flag.strip_prefix(option));
    let is_fast_math = flags.iter().any(|flag| matches!(&**flag, "-ffast-math" | "-Ofast"));
    let is_iso_c = compilation.language == Language::C
        && last("-std=").is_some_and(|it| !it.starts_with("gnu"));
    match last("-ffp-contract=") {
        Some(mode) => mode.starts_with("fast"),
        None => is_fast_math || compilation.compiler.family == Family::Gcc && !is_iso_c,
    }
}
