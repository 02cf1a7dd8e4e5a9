//! Tunes a target of a Cargo package.
//!
//! Cargo has profile overrides and a cache of its own, so nothing is replayed here. A candidate is
//! a configuration file and a command ([`instructions`]), and the export is that same file.

mod attribute;
mod builder;
mod c_code;
mod compilation;
mod instructions;
mod messages;
mod overrides;
mod probe;
mod project;
mod settings;
mod units;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flagtune_measure::{Exec, Samples, Watch, defined_functions};

use crate::build::profile::Profiles;
use crate::build::{self, Train, untuned};
use crate::compiler::{CTuning, Packages};
use crate::export::{self, Answer, Format};
use crate::{
    BuildError, Built, CargoTarget, Compilation, Compiler, Context, Delta, Exported, Facts,
    Installer, Linked, Method, Program, Subject, Unit, level,
};
use builder::Builder;
use instructions::Instructions;
use project::Project;
use units::Units;

pub(crate) use instructions::{FILE_NAME, goes_beyond_rustc, render, render_wrapper};

/// With this share of the samples in a build script's code, all packages are tuned together. That
/// code follows the program's level, and not its package's.
const NOTABLE_C_SHARE: f64 = 0.1;

pub(crate) struct Cargo {
    context: Context,
    /// The answer that changes nothing, from which each candidate's is made.
    unchanged: Answer,
    builder: Builder,
    profiles: Profiles,
    installer: Installer,
    baseline: Built,
    units: Units,
    workspace_root: PathBuf,
    facts: Facts,
}

impl Cargo {
    pub fn prepare(
        target: &CargoTarget,
        args: &[String],
        context: Context,
    ) -> Result<Self, BuildError> {
        let workspace = &context.workspace;
        let project = Project::inspect(args, &context)?;
        let mut unchanged = Answer {
            subject: Subject::Cargo { target: target.clone(), args: args.into() },
            baseline_compiler: Some(project.compiler.clone()),
            baseline_flags: context.baseline_flags.clone(),
            delta: Delta { parameters: context.parameters.clone(), ..Delta::default() },
            training: Vec::new(),
            profile: None,
            plain: None,
            folder: None,
        };
        // The watch sees what build scripts read.
        let watch = Watch::start(workspace.copy()).ok();
        let (builder, baseline, log, execs) =
            Builder::start(&context, &project, &Instructions::new(&unchanged)?)?;
        let opened = watch.and_then(|watch| watch.finish().ok()).unwrap_or_default();

        let mut units = Units::from_log(&log, target)?;
        let opened = opened.iter().map(|file| workspace.seen_root().join(file));
        let read = opened
            .chain(units.sources(&project.workspace_root)?)
            .chain(project.settings.files.clone());
        let dependencies: BTreeSet<_> =
            read.filter_map(|file| workspace.original(&workspace.resolve(&file))).collect();
        let mut facts = Facts {
            units: units.packages(baseline.work()),
            untuned: BTreeMap::new(),
            untuned_code: untuned::prebuilt(&dependencies),
            link_time: Duration::ZERO,
            leaves_archives: false,
            products: BTreeMap::new(),
            dependencies,
            compiler: None,
            method: Method::Cargo,
        };
        let c_code = add_c_code(&execs, project.compiler.architecture(), &mut facts, &mut units);
        let held = units.held(&project.settings);
        facts.units.retain(|unit| !held.contains_key(&unit.source));
        for (package, flags) in &held {
            let why = format!("held at {}, which rules out LTO", flags[0].trim_start_matches("-C"));
            facts.untuned.insert(package.clone(), why);
        }
        facts.compiler = Some(Compiler { packages: Packages { held, c_code }, ..project.compiler });
        unchanged.baseline_compiler = facts.compiler.clone();
        let installer = Installer::new(workspace.clone(), Some(builder.exe().into()));
        // A watch on the workloads would take a program that arrives later for their own output.
        drop(installer.install(&baseline, false)?);
        let workspace_root = project.workspace_root;
        let profiles = Profiles::new(&context);
        Ok(Self {
            context,
            unchanged,
            builder,
            profiles,
            installer,
            baseline,
            units,
            workspace_root,
            facts,
        })
    }

    fn instructions(&self, answer: &Answer) -> Result<Instructions, BuildError> {
        if !answer.delta.patches.is_empty() {
            return Err(BuildError::Refused("a Cargo project cannot be patched".into()));
        }
        let parameters = answer.delta.parameters_over(&self.context.parameters);
        Instructions::new(&Answer {
            delta: Delta { parameters, ..answer.delta.clone() },
            ..answer.clone()
        })
    }
}

/// Adds what the build scripts compiled to the `facts` and the `units`, and says how it is tuned.
fn add_c_code(
    execs: &[Exec],
    architecture: &str,
    facts: &mut Facts,
    units: &mut Units,
) -> Option<CTuning> {
    let mut compiles = c_code::compiles(execs);
    let tuning = c_code::tuning(&mut compiles, |package| units.has(package), architecture);
    compiles.retain(|compile| units.has(&compile.package));
    for compile in compiles {
        let name = format!("{}'s C code", compile.package);
        let functions = defined_functions(&compile.object).unwrap_or_default().into_iter();
        let unit = compile.untuned.is_none().then(|| name.clone());
        units.c_functions.extend(functions.map(|function| (function, unit.clone())));
        if let Some(why) = compile.untuned {
            let source = format!("{}'s {}", compile.package, compile.source);
            facts.untuned_code.insert(compile.object, format!("{source} ({why})"));
            facts.untuned.insert(source, why);
        } else if facts.units.iter().all(|unit| unit.source != name) {
            // In rustc's terms, so that the package's level is tried if this code has another.
            let own = level(&compile.flags).map(|it| it.replace("-O", "-Copt-level="));
            let package = facts.units.iter().find(|unit| unit.source == compile.package)?;
            let flags = package.flags.iter().cloned().chain(own).collect();
            facts.units.push(Unit { source: name, flags, ..package.clone() });
        }
    }
    tuning
}

impl Program for Cargo {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn baseline(&self) -> Built {
        self.baseline.clone()
    }

    fn narrow(&mut self, used: Option<&BTreeSet<PathBuf>>) -> Result<(), BuildError> {
        let exe = self.context.workspace.relative(self.builder.exe()).unwrap_or(Path::new(""));
        if used.is_none_or(|used| used.contains(exe)) {
            return Ok(());
        }
        Err(BuildError::Refused(
            "the run command never executes the candidate: call it as {exe}, not through Cargo"
                .into(),
        ))
    }

    fn build(&self, delta: &Delta, train: Train) -> Result<Built, BuildError> {
        let instructions_for = |delta: &Delta| {
            self.instructions(&Answer { delta: delta.clone(), ..self.unchanged.clone() })
        };
        let instructions = instructions_for(delta)?;
        if !delta.pgo {
            return self.builder.build(&instructions, None);
        }
        let trainer = self.profiles.trainer(self, train);
        let train = |delta: &Delta| {
            let trainee = trainer.trainee(delta)?;
            let (instrumented, folder) = self.builder.instrument(&instructions_for(&trainee)?)?;
            trainer.run(&trainee, &instrumented, &folder, &self.context.workspace)
        };
        // LTO stays in the instrumented build, since Cargo's names for symbols depend on it.
        trainer.build(delta, delta, train, |profile, fit| {
            self.builder.build(&instructions, Some((profile, fit)))
        })
    }

    fn build_exported(
        &self,
        format: Format,
        answer: &Answer,
        train: Train,
    ) -> Result<Exported, BuildError> {
        if format != Format::Cargo {
            return Err(BuildError::Refused("a Cargo project is built from --format cargo".into()));
        }
        let config = match &answer.folder {
            Some(folder) => folder.text(format)?,
            None => export::render(format, answer)?,
        };
        let profile = match &answer.profile {
            _ if !answer.delta.pgo => None,
            None => self.build(&answer.delta, train)?.profile().cloned(),
            given => given.clone(),
        };
        self.builder.export(&self.instructions(answer)?, &config, profile.as_ref())
    }

    fn installer(&self) -> &Installer {
        &self.installer
    }

    fn attribute(
        &self,
        built: &Built,
        samples: &Samples,
    ) -> Result<BTreeMap<String, u64>, BuildError> {
        if self.units.has_lto {
            return Ok(BTreeMap::new());
        }
        let linked = |image: &_| attribute::linked(image, &self.units);
        let mut counts = build::attribute::attribute(built, samples, linked)?;
        let all: u64 = counts.values().sum();
        counts.retain(|unit, _| self.units.has(unit));
        let in_c = all - counts.values().sum::<u64>();
        Ok(if in_c as f64 > NOTABLE_C_SHARE * all as f64 { BTreeMap::new() } else { counts })
    }

    fn linked(&self, built: &Built, path: &Path) -> Result<Option<Linked>, BuildError> {
        built.image_at(path).map(|image| attribute::linked(image, &self.units)).transpose()
    }

    fn compilations(&self, unit: &str) -> Vec<Compilation> {
        let crates = self.units.crates.iter().filter(|(_, artifact)| artifact.package() == unit);
        let compilations = crates.filter_map(|(run, artifact)| {
            let compiler = self.facts.compiler.as_ref()?;
            compilation::compilation(run, artifact, compiler, &self.workspace_root, &self.context)
        });
        compilations.collect()
    }
}
