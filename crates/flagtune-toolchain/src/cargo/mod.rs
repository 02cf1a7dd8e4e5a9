//! Tunes a target of a Cargo package, or a Python extension that maturin builds with Cargo.
//!
//! Cargo has profile overrides and a cache of its own, so nothing is replayed here. A candidate is
//! a configuration file and a command ([`instructions`]), and the export is that same file.

mod attribute;
mod builder;
mod c_build;
mod c_code;
mod c_profile;
mod compilation;
mod extension;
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

use flagtune_measure::{Samples, Watch, defined_functions};

use crate::build::profile::Profiles;
use crate::build::{self, Train, untuned};
use crate::compiler::Packages;
use crate::export::{self, Answer, Format};
use crate::{
    BuildError, Built, Compilation, Compiler, Context, Delta, Exported, Facts, Installer, Linked,
    Method, Program, Subject, Unit, level,
};
use builder::{Builder, FirstBuild};
use c_code::Compile;
use instructions::{Instructions, Product};
use project::Project;
use units::Units;

pub use c_build::c_compiler_flags;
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
    /// What the build scripts compiled into the program.
    c_compiles: Vec<Compile>,
    workspace_root: PathBuf,
    facts: Facts,
}

impl Cargo {
    /// `manifest` is relative to the user's folder.
    pub fn prepare(
        subject: &Subject,
        manifest: &Path,
        context: Context,
    ) -> Result<Self, BuildError> {
        let workspace = &context.workspace;
        let args = match subject {
            Subject::Cargo { args, .. } => &args[..],
            _ => &[],
        };
        let project = Project::inspect(manifest, args, &context)?;
        let mut unchanged = Answer {
            subject: subject.clone(),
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
        let instructions = Instructions::new(&unchanged)?;
        if let Product::Extension(command) = &instructions.product {
            workspace.refuse_escape(command)?;
        }
        let (builder, FirstBuild { built: baseline, log, execs, profile }) =
            Builder::start(&context, &project, &instructions)?;
        let opened = watch.and_then(|watch| watch.finish().ok()).unwrap_or_default();

        let mut units = Units::from_log(&log, &instructions.product)?;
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
        let mut c_compiles = c_code::compiles(&execs, &context);
        let c_code =
            c_code::tuning(&mut c_compiles, |it| units.has(it), &project.compiler, &context);
        c_compiles.retain(|compile| units.has(&compile.package));
        add_c_code(&c_compiles, &mut facts, &mut units);
        let held = units.held(&project.settings);
        facts.units.retain(|unit| !held.contains_key(&unit.source));
        for (package, flags) in &held {
            let why = format!("held at {}, which rules out LTO", flags[0].trim_start_matches("-C"));
            facts.untuned.insert(package.clone(), why);
        }
        facts.compiler =
            Some(Compiler { packages: Packages { held, c_code, profile }, ..project.compiler });
        unchanged.baseline_compiler = facts.compiler.clone();
        let is_program = matches!(instructions.product, Product::Target(_));
        let installer = Installer::new(workspace.clone(), is_program.then(|| builder.exe().into()));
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
            c_compiles,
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

/// Adds what the build scripts compiled to the `facts` and the `units`.
fn add_c_code(compiles: &[Compile], facts: &mut Facts, units: &mut Units) {
    for Compile { unit, package, object, flags, took, untuned, .. } in compiles {
        let functions = defined_functions(object).unwrap_or_default().into_iter();
        let owner = untuned.is_none().then(|| unit.clone());
        units.c_functions.extend(functions.map(|function| (function, owner.clone())));
        let package = facts.units.iter().find(|it| it.source == *package);
        if let Some(why) = untuned {
            facts.untuned_code.insert(object.clone(), format!("{unit} ({why})"));
            facts.untuned.insert(unit.clone(), why.clone());
        } else if let Some(package) = package
            && facts.units.iter().all(|it| it.source != *unit)
        {
            // In rustc's terms, so that the package's level is tried if this code has another.
            let own = level(flags).map(|it| it.replace("-O", "-Copt-level="));
            let flags = package.flags.iter().cloned().chain(own).collect();
            facts.units.push(Unit {
                source: unit.clone(),
                flags,
                build_time: *took,
                ..package.clone()
            });
        }
    }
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
        Err(BuildError::Refused(match self.unchanged.subject {
            Subject::Project { .. } => format!(
                "the run command never loads {}: start it with `. {}/activate;`",
                exe.display(),
                crate::python::FOLDER
            ),
            _ => {
                "the run command never executes the candidate: call it as {exe}, not through Cargo"
                    .into()
            }
        }))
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
        let train = |_: &Delta| {
            let trainee = trainer.trainee(delta)?;
            let (instrumented, folder) = self.builder.instrument(&instructions_for(&trainee)?)?;
            let profile = trainer.run(&trainee, &instrumented, &folder, &self.context.workspace)?;
            match instructions.c_counting() {
                Some(counting) => counting.add_to(&profile, &folder, &self.context.supervisor),
                None => Ok(profile),
            }
        };
        // Cargo hides what a build script's compiler says of a profile that does not fit, so one is
        // shared only by deltas that build the C alike.
        let mut need = delta.clone();
        need.flags.extend(instructions.c_marker());
        // LTO stays in the instrumented build, since Cargo's names for symbols depend on it.
        trainer.build(&need, &need, train, |profile, fit| {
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
        let instructions = self.instructions(answer)?;
        let config = match (&answer.folder, &instructions.product) {
            (Some(folder), _) => folder.text(format)?,
            (None, Product::Target(_)) => export::render(format, answer)?,
            // Its export may need a folder, in which this is the whole of the file's settings.
            (None, Product::Extension(_)) => instructions.config(),
        };
        let profile = match &answer.profile {
            _ if !answer.delta.pgo => None,
            None => self.build(&answer.delta, train)?.profile().cloned(),
            given => given.clone(),
        };
        self.builder.export(&instructions, &config, profile.as_ref())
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
        let in_c = self.c_compiles.iter().filter(|compile| compile.unit == unit);
        compilations.chain(in_c.filter_map(|compile| compile.compilation.clone())).collect()
    }
}
