//! Programs that the user's own build makes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use flagtune_measure::Landmarks;

use super::built::{Installer, Placed};
use super::commands;
use super::inspect::Inspector;
use super::plan::{Plan, Step};
use super::proof::{Proof, Prover};
use super::record::Recording;
use super::replay::image_store;
use super::store::{Entry, Store};
use super::untuned;
use super::whole::{FirstBuild, Location, Order, Rebuilder, is_image};
use super::{
    BuildError, Built, Compilation, Context, Doing, Exported, Facts, Installed, Method, Orderable,
    Program, Recipe, Subject, Train, substitute,
};
use crate::export::{Answer, Format, meson_commands, natural_format};
use crate::{Compiler, Workspace};

/// A flag that changes no code, to see whether flags reach the compiler at all.
const HARMLESS_FLAG: &str = "-DFLAGTUNE_PROBE";

pub(super) struct Project {
    context: Context,
    /// The build command, with its `{name}`s.
    command: String,
    /// How flags get into a whole build.
    format: Format,
    recording: Recording,
    /// Whether the build may be out of that format's reach.
    may_evade_export: bool,
    /// The files that the baseline's build wrote, as processes see them.
    written: BTreeSet<PathBuf>,
    store: Arc<Store>,
    /// `None` while, or if, candidates are whole builds.
    proof: Option<Proof>,
    /// The images that no workload uses, relative to the root, and what each must keep.
    bystanders: Vec<(PathBuf, Landmarks)>,
    rebuilder: Rebuilder,
    installer: Installer,
    baseline: Built,
    facts: Facts,
}

impl Project {
    pub fn prepare(command: &str, context: Context) -> Result<Self, BuildError> {
        let workspace = context.workspace.clone();
        workspace.refuse_escape(command)?;
        let answer = Answer::new(Subject::Project { build: command.into() }, &context, None);
        let format = match natural_format(&answer.subject, &workspace.layout().root) {
            // A machine file has to name the compiler, which is not known yet.
            Format::Meson => Format::Wrapper,
            format => format,
        };
        let line = substitute(command, &context.parameters);
        let first = FirstBuild::run(&context, format, &answer, &line)?;
        let recording = Recording::new(&first.execs, &first.written, &context)?;
        let plan = recording.whole_plan();
        let compiler = compiler_of(&plan, &context);
        if compiler.is_none() {
            refuse_without_compiler(command, &context)?;
        }
        refuse_unoptimised(command, &plan, &context)?;
        let (units, link_time) = plan.costs(plan.steps.iter().map(|step| step.took));

        let store = Arc::new(image_store(&context)?);
        let images = first.images(&workspace, &store)?;
        if images.is_empty() {
            return Err(BuildError::Refused(format!(
                "`{line}` leaves no program or shared library in {}: have it build one there",
                workspace.layout().root.display()
            )));
        }
        Ok(Self {
            command: command.into(),
            format: if compiler.is_some() {
                answer.format(&workspace.layout().root)
            } else {
                format
            },
            recording,
            may_evade_export: matches!(
                answer.format(&workspace.layout().root),
                Format::Make | Format::Wrapper
            ) && !has_parameters(command, &context)
                && commands::compiles(&first.execs).all(|exec| exec.is_named_by_path),
            rebuilder: Rebuilder::new(&context, store.clone(), first.wall),
            store,
            proof: None,
            bystanders: Vec::new(),
            installer: Installer::new(workspace, None),
            baseline: Built::new(images, first.wall)?,
            facts: Facts {
                compiler,
                units,
                untuned: BTreeMap::new(),
                untuned_code: BTreeMap::new(),
                link_time,
                dependencies: first.read,
                method: Method::WholeBuild { reason: "no replay has been proved".into() },
            },
            written: first.written,
            context,
        })
    }

    /// The baseline's images that are among `used`.
    fn used_images(&self, used: Option<&BTreeSet<PathBuf>>) -> Result<Vec<Placed>, BuildError> {
        let workspace = &self.context.workspace;
        let seen = |path| workspace.resolve(&workspace.seen_root().join(path));
        let used: Option<BTreeSet<_>> = used.map(|used| used.iter().map(seen).collect());
        let is_used = |image: &&Placed| used.as_ref().is_none_or(|used| used.contains(&image.path));
        let images: Vec<_> = self.baseline.images().iter().filter(is_used).cloned().collect();
        if images.is_empty() {
            let built = self.locations().into_iter().take(10);
            let names: Vec<_> = built.map(|(name, _)| format!("./{}", name.display())).collect();
            return Err(BuildError::Refused(format!(
                "the run command never executes what the build makes ({}), so no flag could change \
                 its speed: have --run start that by a relative path, and not rebuild it",
                names.join(", ")
            )));
        }
        Ok(images)
    }

    /// Each of the baseline's images, relative to the root and as processes see it.
    fn locations(&self) -> Vec<Location> {
        let locate = |image: &Placed| {
            Some((self.context.workspace.relative(&image.path)?.into(), image.path.clone()))
        };
        self.baseline.images().iter().filter_map(locate).collect()
    }

    fn prover(&self) -> Prover<'_> {
        Prover { context: &self.context, store: &self.store, written: &self.written }
    }

    fn answer(&self, recipe: &Recipe) -> Answer {
        let subject = Subject::Project { build: self.command.clone() };
        let baseline = Answer::new(subject, &self.context, self.facts.compiler.clone());
        Answer { recipe: recipe.clone(), ..baseline }
    }

    fn command_for(&self, recipe: &Recipe) -> String {
        substitute(&self.command, &recipe.parameters_over(&self.context.parameters))
    }

    /// Whether a recipe changes no more than the recorded steps can follow.
    fn can_replay(&self, recipe: &Recipe) -> bool {
        // A replay reads the Fortran modules that the baseline's build left.
        let sets_a_macro = |flag: &String| {
            (flag.starts_with("-D") || flag.starts_with("-U"))
                && !self.context.baseline_flags.contains(flag)
        };
        let may_change_modules = recipe.compiler.is_some() || recipe.flags.iter().any(sets_a_macro);
        let has_modules = || self.written.iter().any(|it| it.extension() == Some("mod".as_ref()));
        self.command_for(recipe) == self.command_for(&Recipe::default())
            && !(may_change_modules && has_modules())
    }

    /// Settles the compiler, its exceptions and the units, from the steps that workloads depend on.
    fn describe(&mut self, plan: &mut Plan) -> Result<(), BuildError> {
        self.facts.compiler = compiler_of(plan, &self.context);
        let Some(compiler) = &mut self.facts.compiler else {
            self.facts.units.clear();
            return refuse_without_compiler(&self.command, &self.context);
        };
        refuse_unoptimised(&self.command, plan, &self.context)?;
        let inspector = Inspector {
            context: &self.context,
            recording: &self.recording,
            read: &self.facts.dependencies,
            format: self.format,
        };
        compiler.exceptions = inspector.exceptions(plan, compiler)?;
        compiler.exceptions.hold.iter().for_each(|hold| plan.hold(hold));
        (self.facts.units, self.facts.link_time) = plan.costs(plan.steps.iter().map(|it| it.took));
        self.facts.untuned_code = untuned::prebuilt(&self.facts.dependencies);
        self.facts.untuned_code.extend(untuned::objects(plan, &self.context.workspace));
        self.facts.untuned = untuned::sources(plan);
        self.facts.units.iter().for_each(|unit| drop(self.facts.untuned.remove(&unit.source)));
        Ok(())
    }

    /// Sets aside the baseline's images that are not `used`, and returns where processes see them.
    fn set_bystanders(&mut self, used: &[Placed]) -> Result<BTreeSet<PathBuf>, BuildError> {
        let mut unused = BTreeSet::new();
        for Placed { entry, path, .. } in self.baseline.images() {
            let is_used = used.iter().any(|image| image.path == *path);
            if let Some(relative) = self.context.workspace.relative(path).filter(|_| !is_used) {
                let landmarks = Landmarks::of(&entry.file, []).doing("read", path)?;
                self.bystanders.push((relative.into(), landmarks));
                // A stripped copy of it may be what the workloads run.
                let code = |entry: &Entry| entry.image().ok().map(|image| image.code);
                if used.iter().all(|image| code(&image.entry) != code(entry)) {
                    unused.insert(path.clone());
                }
            }
        }
        Ok(unused)
    }

    /// An export reaches all that the build makes, so what no workload tests must stay whole too.
    fn check_bystanders(&self, copy: &Workspace) -> Result<(), BuildError> {
        for (relative, landmarks) in &self.bystanders {
            let file = copy.locate(&copy.resolve(&copy.seen_root().join(relative)));
            if is_image(&file)
                && let Some(part) = landmarks.missing_from(&file).doing("read", &file)?
            {
                return Err(BuildError::Failed {
                    what: format!("{} loses {part}", relative.display()),
                    message: "no workload uses that file, but other programs may".into(),
                });
            }
        }
        Ok(())
    }
}

impl Program for Project {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn images(&self) -> Vec<PathBuf> {
        self.locations().into_iter().map(|(relative, _)| relative).collect()
    }

    fn baseline(&self) -> Built {
        self.baseline.clone()
    }

    fn narrow(&mut self, used: Option<&BTreeSet<PathBuf>>) -> Result<(), BuildError> {
        let images = self.used_images(used)?;
        let plan = self.prover().plan(&self.recording, self.baseline.images(), &images)?;
        let unused = self.set_bystanders(&images)?;
        self.baseline = Built::new(images, self.baseline.work())?;
        let mut verdict = match plan {
            Ok(plan) => self.prover().prove(plan, &self.baseline)?,
            Err(reason) => Err(reason),
        };
        match &mut verdict {
            Ok(proof) => self.describe(&mut proof.plan)?,
            Err(_) => self.describe(&mut self.recording.plan_without(&unused))?,
        }
        if self.facts.compiler.as_ref().is_some_and(|it| it.exceptions.has_custom_compiles) {
            verdict = Err("CMake compiles some of it in custom commands".into());
        }
        match verdict {
            Ok(proof) => {
                (self.facts.units, self.facts.link_time) = proof.replayer.costs(&proof.plan);
                self.facts.dependencies.extend(proof.replayer.dependencies());
                self.facts.method = Method::Replay;
                self.baseline = proof.baseline.clone();
                self.proof = Some(proof);
            }
            Err(reason) => self.facts.method = Method::WholeBuild { reason },
        }
        if self.facts.compiler.is_some() && (self.proof.is_none() || self.may_evade_export) {
            let recipe = Recipe { flags: vec![HARMLESS_FLAG.into()], ..Recipe::default() };
            self.build_exported(self.format, &self.answer(&recipe), &|_| Ok(()))?;
        }
        Ok(())
    }

    fn build(&self, recipe: &Recipe, train: Train) -> Result<Built, BuildError> {
        match self.proof.as_ref().filter(|_| self.can_replay(recipe)) {
            Some(proof) => {
                proof.replayer.build(&proof.plan, &self.answer(recipe).fitted().recipe, train)
            }
            None => Ok(self.build_exported(self.format, &self.answer(recipe), train)?.built),
        }
    }

    fn orderable(&self, recipe: &Recipe, source: &str) -> Result<Orderable<'_>, BuildError> {
        let proof = self.proof.as_ref().filter(|_| self.can_replay(recipe));
        let proof = proof
            .ok_or_else(|| BuildError::Refused("only the whole build can compile it".into()))?;
        Orderable::open(&proof.replayer, Cow::Borrowed(&proof.plan), recipe, source)
    }

    fn build_exported(
        &self,
        format: Format,
        answer: &Answer,
        train: Train,
    ) -> Result<Exported, BuildError> {
        if format == Format::Flags {
            return Err(BuildError::Refused(format!(
                "a project's build cannot be given bare flags: use --format {}",
                self.format
            )));
        }
        let (command, images) = (&self.command_for(&answer.recipe), &self.locations());
        let exported = self.rebuilder.build(&Order { format, answer, command, images }, train)?;
        self.check_bystanders(&exported.copy)?;
        Ok(exported)
    }

    fn install(&self, built: &Built, fresh: bool) -> Result<Installed<'_>, BuildError> {
        self.installer.install(built, fresh)
    }

    fn compilations(&self, unit: &str) -> Vec<Compilation> {
        let of = |plan: &Plan| plan.compilations(unit, &self.context, |_| None);
        self.proof.as_ref().map_or_else(|| of(&self.recording.whole_plan()), |it| of(&it.plan))
    }
}

fn compiler_of(plan: &Plan, context: &Context) -> Option<Compiler> {
    Some(Compiler { meson_commands: meson_commands(&context.workspace), ..plan.compiler()? })
}

fn has_parameters(command: &str, context: &Context) -> bool {
    substitute(command, &context.parameters) != command
}

/// Without a compiler that flagtune knows, only parameters in the command can be tuned.
fn refuse_without_compiler(command: &str, context: &Context) -> Result<(), BuildError> {
    if has_parameters(command, context) && context.baseline_flags.is_empty() {
        return Ok(());
    }
    Err(BuildError::Refused(format!(
        "`{command}` calls no compiler that flagtune knows (GCC or Clang). If it found nothing to \
         do, have it clean first. To tune another compiler, put its options in the command as \
         {{name}} and declare each as a [[parameter]] without a `flag`"
    )))
}

/// Some files may be unoptimised on purpose, but not all of them.
fn refuse_unoptimised(command: &str, plan: &Plan, context: &Context) -> Result<(), BuildError> {
    let is_optimised = plan.tuned_compiles().any(Step::is_optimised);
    let example = plan.tuned_compiles().find_map(|step| Some((step.unit()?, step.level())));
    let Some((source, level)) = example.filter(|_| !is_optimised) else { return Ok(()) };
    let subject = Subject::Project { build: command.into() };
    let fix = match natural_format(&subject, &context.workspace.layout().root) {
        Format::Cmake => "configure it with -DCMAKE_BUILD_TYPE=Release",
        Format::Meson => "set it up with --buildtype=release",
        _ => "give it your release flags, such as CFLAGS=-O2",
    };
    Err(BuildError::Refused(format!(
        "the build is unoptimised ({source} is compiled with {}), and a gain over that would mean \
         nothing: {fix}",
        level.as_deref().unwrap_or("no -O flag")
    )))
}
