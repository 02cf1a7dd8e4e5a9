//! What can be done to the loops in the files where the time goes.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use flagtune_loops::{Findings, Fusion, Machine, Nest, Quest};
use flagtune_toolchain::{Compilation, Language};

use super::diff::{File, Patch};
use super::heat::{Heat, can_sample, with_lines};
use super::{Loops, RefusedFusion, assumptions, clang};
use crate::error::{Error, Result};
use crate::lab::{Attempt, Bench, Depth, Lab, SampledFunction};
use crate::units::count;

/// No gain in a file with less of the time than this could be confirmed.
const LEAST_SHARE: f64 = 0.01;

/// A nest costs a share of each build that tries its variants, so it must have more.
const LEAST_SHARE_OF_A_NEST: f64 = 0.02;
const MOST_NESTS: usize = 12;

/// How many families of rewrites are proved for each nest.
const FAMILIES: usize = 6;

/// With fewer samples than this, a file that has none may still be hot.
const FEWEST_SAMPLES: u64 = 200;

#[derive(Clone, Copy)]
pub(super) enum Scope {
    Fusions,
    /// Those, and the hot nests' rewrites for this machine.
    Nests(Machine),
}

#[derive(Default)]
pub(super) struct Survey {
    /// The most promising first, as are the nests.
    pub fusions: Vec<LegalFusion>,
    pub refusals: Vec<RefusedFusion>,
    pub nests: Vec<FoundNest>,
    /// Whether the nests' shares are measured.
    pub has_shares: bool,
    /// What was not looked at, and why.
    pub notes: Vec<String>,
}

pub(super) struct LegalFusion {
    pub patch: Patch,
    pub fusion: Fusion,
}

pub(super) struct FoundNest {
    pub file: Arc<File>,
    pub nest: Nest,
}

/// A source, with each way that it is compiled.
type Unit = (Arc<File>, Vec<Compilation>);

impl FoundNest {
    /// The share of the program's time that its best rewrite may save.
    pub fn promise(&self) -> f64 {
        // The cost model cannot tell what hints are worth.
        const LEAST_SPEEDUP: f64 = 1.1;
        let savings =
            self.nest.rewrites.iter().map(|it| 1.0 - 1.0 / it.predicted.max(LEAST_SPEEDUP));
        self.nest.share * savings.fold(0.0, f64::max)
    }

    pub fn loops(&self) -> Loops {
        let Nest { function, lines, .. } = self.nest.clone();
        Loops { file: self.file.path.clone(), function, lines }
    }
}

impl Survey {
    /// The baseline must have been measured.
    pub fn of(bench: &mut Bench, clang: &str, scope: Scope) -> Attempt<Self> {
        let (lab, mut survey) = (&*bench.lab().clone(), Self::default());
        // The lines' shares say all that there is to say of a single source.
        let is_needless = lab.units().len() == 1 && matches!(scope, Scope::Nests(_));
        let functions = if is_needless { Vec::new() } else { sampled_functions(lab)? };
        let mut units = units(lab, &functions, &mut survey.notes)?;
        let heat = match scope {
            Scope::Nests(_) if can_sample(lab) && !units.is_empty() => {
                let lined =
                    with_lines(lab.baseline.variant.clone(), units.iter().map(|it| &it.0.unit));
                Heat::of(bench, &lab.build_unguarded(lined)?)?
            }
            _ => Heat::default(),
        };
        survey.has_shares = heat.has_lines();
        if matches!(scope, Scope::Fusions) {
            units
                .retain(|(file, _)| file.text.windows(3).filter(|word| word == b"for").count() > 1);
        }

        let scratch = lab.scratch()?;
        for batch in units.chunks(lab.config.jobs) {
            let results: Vec<_> = thread::scope(|threads| {
                let (heat, scratch) = (&heat, &scratch);
                let start =
                    |unit| threads.spawn(move || examine(lab, clang, unit, scope, heat, scratch));
                let threads: Vec<_> = batch.iter().map(start).collect();
                threads.into_iter().map(|it| it.join().expect("a proof does not panic")).collect()
            });
            for (unit, result) in batch.iter().zip(results) {
                match result? {
                    Ok((findings, nests)) => {
                        survey.add_fusions(&unit.0, findings);
                        nests.into_iter().for_each(|nest| survey.add_nest(lab, unit, nest));
                    }
                    Err(complaint) => {
                        let (name, complaint) =
                            (unit.0.path.display(), lab.as_the_user_sees(&complaint));
                        survey.notes.push(format!("Clang cannot read {name}: {complaint}"));
                    }
                }
            }
        }
        survey.rank(&functions);
        Ok(survey)
    }

    fn add_fusions(&mut self, file: &Arc<File>, findings: Findings) {
        if findings.is_partial {
            self.notes.push(format!("Part of {} is too large to read.", file.path.display()));
        }
        self.refusals.extend(findings.refusals.into_iter().map(|refusal| RefusedFusion {
            loops: Loops {
                file: file.path.clone(),
                function: refusal.function,
                lines: refusal.lines,
            },
            reason: refusal.reason,
        }));
        self.fusions.extend(findings.fusions.into_iter().map(|fusion| {
            let lines = Vec::from_iter(fusion.lines.iter().map(usize::to_string)).join(" and ");
            let patch = Patch {
                file: Arc::clone(file),
                change: fusion.change.clone(),
                verb: "fuse",
                lines,
            };
            LegalFusion { patch, fusion }
        }));
    }

    fn add_nest(&mut self, lab: &Lab, (source, compilations): &Unit, mut nest: Nest) {
        let Some(path) = patchable(lab, &compilations[0], nest.file.as_ref()) else { return };
        let known = self.nests.iter().map(|it| &it.file).chain([source]).find(|it| it.path == path);
        let read = || {
            Some(Arc::new(File {
                text: fs::read(lab.config.root.join(&path)).ok()?,
                path: path.clone(),
                unit: source.unit.clone(),
            }))
        };
        let Some(file) = known.cloned().or_else(read) else { return };
        // The proof has seen only this unit's macros.
        if !nest.has_one_definition && includers(lab, &path) > usize::from(path != source.path) {
            nest.rewrites.clear();
            nest.obstacle = Some(
                "several files include it, and each may give its macros other meanings".into(),
            );
        }
        if !self.nests.iter().any(|it| it.file.path == path && it.nest.lines == nest.lines) {
            self.nests.push(FoundNest { file, nest });
        }
    }

    fn rank(&mut self, functions: &[SampledFunction]) {
        let shares: HashMap<&str, f64> =
            functions.iter().rev().map(|it| (&*it.symbol, it.share)).collect();
        let promise = |LegalFusion { fusion, .. }: &LegalFusion| {
            // A function that has no samples may have been inlined into one that has.
            let share = shares.get(&*fusion.symbol).copied().unwrap_or(LEAST_SHARE);
            share * fusion.traffic.saving(fusion.kind, 1.0)
        };
        self.fusions.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
        // Without samples, the deepest nests are the likeliest to be hot.
        self.nests.sort_by(|a, b| {
            b.nest.share.total_cmp(&a.nest.share).then(b.nest.lines.len().cmp(&a.nest.lines.len()))
        });
        self.nests.truncate(MOST_NESTS);
    }
}

/// Empty where samples cannot say what matters.
fn sampled_functions(lab: &Lab) -> Result<Vec<SampledFunction>> {
    if !can_sample(lab) {
        return Ok(Vec::new());
    }
    let sampled = lab.sample(&lab.baseline, Depth::Shares)?;
    if sampled.samples() < FEWEST_SAMPLES {
        return Ok(Vec::new());
    }
    lab.functions(&lab.baseline, &sampled)
}

/// The path below the root of a file that a compile has named, unless it is generated or elsewhere.
fn patchable(lab: &Lab, compilation: &Compilation, named: &Path) -> Option<PathBuf> {
    let original = compilation.user_file(named)?;
    Some(original.strip_prefix(&lab.config.root).ok()?.to_owned()).filter(|it| lab.is_as_copied(it))
}

/// How many sources include a file by its name. A header that does counts as many.
fn includers(lab: &Lab, path: &Path) -> usize {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let includes = |line: &str| {
        let mut words = line.split(['"', '<', '>', '/']);
        words.next().is_some_and(|it| it.contains("include")) && words.any(|it| it == name)
    };
    let including = assumptions::own_texts(lab)
        .filter(|(_, text)| String::from_utf8_lossy(text).lines().any(includes));
    let is_source = |file: &Path| {
        lab.units().iter().any(|unit| Path::new(&unit.source).file_name() == file.file_name())
    };
    including.map(|(file, _)| if is_source(file) { 1 } else { 2 }).sum()
}

/// The sources that are worth parsing and can be patched.
fn units(lab: &Lab, functions: &[SampledFunction], notes: &mut Vec<String>) -> Result<Vec<Unit>> {
    let share = |unit: Option<&str>| -> f64 {
        let own =
            functions.iter().filter(|it| it.built_file.is_some() && it.unit.as_deref() == unit);
        own.map(|function| function.share).sum()
    };
    let is_attributed = functions.iter().any(|function| function.unit.is_some());
    let (mut units, mut cold) = (Vec::<Unit>::new(), 0);
    for unit in lab.units() {
        let compilations = lab.compilations(&unit.source);
        let is_c = |it: &&Compilation| matches!(it.language, Language::C | Language::Cxx);
        let Some(compilation) = compilations.first().filter(is_c) else { continue };
        if is_attributed && share(Some(&unit.source)) + share(None) < LEAST_SHARE {
            cold += 1;
            continue;
        }
        let Some(path) = patchable(lab, compilation, &compilation.source) else {
            let why = "is generated, or outside this folder, so no patch is made for it";
            notes.push(format!("{} {why}.", unit.source));
            continue;
        };
        let text = fs::read(lab.config.root.join(&path)).map_err(Error::io(&unit.source))?;
        if units.iter().all(|(file, _)| file.path != path) {
            units.push((Arc::new(File { path, text, unit: unit.source.clone() }), compilations));
        }
    }
    if cold > 0 {
        notes.push(format!("Left out: {} with under 1% of the time.", count(cold, "file")));
    }
    Ok(units)
}

/// What is legal in every way that the source is compiled, or why Clang cannot read it.
fn examine(
    lab: &Lab,
    clang: &str,
    (file, compilations): &Unit,
    scope: Scope,
    heat: &Heat,
    scratch: &Path,
) -> Result<Result<(Findings, Vec<Nest>), String>> {
    let share = |name: &str, lines: RangeInclusive<usize>| match heat.has_lines() {
        true => heat.within(name.as_ref(), &lines) / heat.total,
        false => f64::from(Path::new(name).file_name() == file.path.file_name()),
    };
    let mut agreed: Option<(Findings, Vec<Nest>)> = None;
    for compilation in compilations {
        let assumptions = assumptions::of(lab, &file.unit, compilation)?;
        let unit = match clang::parse(lab, clang, compilation, &file.text, scratch)? {
            Ok(unit) => unit,
            Err(complaint) => return Ok(Err(complaint)),
        };
        let findings = unit.fusions(assumptions);
        let nests = match scope {
            Scope::Fusions => Vec::new(),
            Scope::Nests(machine) => {
                let (least_share, most_families) = (LEAST_SHARE_OF_A_NEST, FAMILIES);
                unit.nests(&Quest {
                    assumptions,
                    machine,
                    share: &share,
                    least_share,
                    most_nests: MOST_NESTS,
                    most_families,
                })
            }
        };
        let Some((fusions, known)) = &mut agreed else {
            agreed = Some((findings, nests));
            continue;
        };
        fusions.fusions.retain(|fusion| findings.fusions.contains(fusion));
        for nest in known {
            let twin =
                nests.iter().find(|it| it.lines == nest.lines && it.function == nest.function);
            nest.rewrites.retain(|rewrite| twin.is_some_and(|it| it.rewrites.contains(rewrite)));
        }
    }
    Ok(Ok(agreed.unwrap_or_default()))
}
