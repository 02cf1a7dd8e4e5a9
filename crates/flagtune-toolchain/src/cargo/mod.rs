//! Tunes a target of a Cargo package.
//!
//! Cargo has profile overrides and a cache of its own, so nothing is replayed here. A candidate is
//! a configuration file and a command ([`plan`]), and the export is that same file.

mod attribute;
mod builder;
mod compilation;
mod messages;
mod overrides;
mod plan;
mod project;
mod units;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flagtune_measure::{Samples, Watch};

use crate::build::built::Installer;
use crate::build::{self, Train};
use crate::export::{self, Answer, Format};
use crate::{
    BuildError, Built, CargoTarget, Compilation, Context, Exported, Facts, Installed, Linked,
    Method, Program, Recipe, Subject,
};
use builder::Builder;
use plan::Plan;
use project::Project;
use units::Units;

pub(crate) use plan::render;

pub(crate) struct Cargo {
    context: Context,
    /// The answer that changes nothing, from which each candidate's is made.
    unchanged: Answer,
    builder: Builder,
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
        let unchanged = Answer {
            subject: Subject::Cargo { target: target.clone(), args: args.into() },
            baseline_compiler: Some(project.compiler.clone()),
            baseline_flags: context.baseline_flags.clone(),
            recipe: Recipe { parameters: context.parameters.clone(), ..Recipe::default() },
            training: Vec::new(),
            sources: Default::default(),
        };
        // The watch sees what build scripts read.
        let watch = Watch::start(workspace.copy()).ok();
        let (builder, baseline, log) = Builder::start(&context, &project, &Plan::new(&unchanged)?)?;
        let opened = watch.and_then(|watch| watch.finish().ok()).unwrap_or_default();

        let units = Units::from_log(&log, target)?;
        let opened = opened.iter().map(|file| workspace.seen_root().join(file));
        let read = opened.chain(units.sources(&project.workspace_root)?).chain(project.settings());
        let facts = Facts {
            units: units.packages(baseline.work()),
            untuned: BTreeMap::new(),
            link_time: Duration::ZERO,
            dependencies: read
                .filter_map(|file| workspace.original(&workspace.resolve(&file)))
                .collect(),
            compiler: Some(project.compiler),
            method: Method::Cargo,
        };
        let installer = Installer::new(workspace.clone(), Some(builder.exe().into()));
        // A watch on the workloads would take a program that arrives later for their own output.
        drop(installer.install(&baseline, false)?);
        let workspace_root = project.workspace_root;
        Ok(Self { context, unchanged, builder, installer, baseline, units, workspace_root, facts })
    }

    fn plan(&self, answer: &Answer) -> Result<Plan, BuildError> {
        let parameters = answer.recipe.parameters_over(&self.context.parameters);
        Plan::new(&Answer {
            recipe: Recipe { parameters, ..answer.recipe.clone() },
            ..answer.clone()
        })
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
        Err(BuildError::Refused(
            "the run command never executes the candidate: call it as {exe}, not through Cargo"
                .into(),
        ))
    }

    fn build(&self, recipe: &Recipe, train: Train) -> Result<Built, BuildError> {
        let plan = self.plan(&Answer { recipe: recipe.clone(), ..self.unchanged.clone() })?;
        self.builder.build(&plan, &plan.config(), train)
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
        self.builder.export(&self.plan(answer)?, &export::render(format, answer)?, train)
    }

    fn install(&self, built: &Built, fresh: bool) -> Result<Installed<'_>, BuildError> {
        self.installer.install(built, fresh)
    }

    fn attribute(
        &self,
        built: &Built,
        samples: &Samples,
    ) -> Result<BTreeMap<String, u64>, BuildError> {
        if self.units.has_lto {
            return Ok(BTreeMap::new());
        }
        build::attribute::attribute(built, samples, |image| attribute::linked(image, &self.units))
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
