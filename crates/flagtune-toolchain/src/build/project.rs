//! Programs that the user's own build makes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::built::Placed;
use super::bystanders::Bystanders;
use super::graph::{Graph, Step};
use super::inspect::{Inspector, find_placed_data};
use super::profile::Profiles;
use super::proof::{Proof, Prover};
use super::record::Recording;
use super::replay::image_store;
use super::seeds::Writes;
use super::store::Store;
use super::untuned;
use super::whole::{FirstBuild, Location, Order, Rebuilder};
use super::{
    BuildError, Built, Compilation, Context, Delta, Exported, Facts, Installer, Method, Orderable,
    Program, Subject, Train, substitute,
};
use crate::Compiler;
use crate::export::{Answer, Calls, Format, meson_commands, natural_format};

/// A flag that changes no code, to see whether flags reach the compiler at all.
const HARMLESS_FLAG: &str = "-DFLAGTUNE_PROBE";

pub(super) struct Project {
    context: Context,
    /// The build command, with its `{name}`s.
    command: String,
    /// How flags get into a whole build.
    format: Format,
    recording: Recording,
    calls: Calls,
    /// Whether a plain export has been tried in vain, which costs a whole build.
    needs_wrapper: AtomicBool,
    /// The files that the baseline's build wrote, as processes see them.
    written: BTreeSet<PathBuf>,
    writes: Arc<Writes>,
    store: Arc<Store>,
    /// `None` while, or if, candidates are whole builds.
    proof: Option<Proof>,
    bystanders: Bystanders,
    rebuilder: Rebuilder,
    profiles: Profiles,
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
        let graph = recording.whole_graph();
        let compiler = compiler_of(&graph, &context);
        if compiler.is_none() {
            refuse_without_compiler(command, &context)?;
        }
        refuse_unoptimised(command, &graph, &context)?;
        let (units, link_time) = graph.costs(graph.steps.iter().map(|step| step.took));
        let leaves_archives = recording.leaves_archives;

        let store = Arc::new(image_store(&context)?);
        let images = first.images(&workspace, &store)?;
        if images.is_empty() {
            return Err(BuildError::Refused(format!(
                "`{line}` leaves no program or shared library in {}: have it build one there",
                workspace.layout().root.display()
            )));
        }
        let product = |it: &Placed| {
            Some((workspace.way_to(&workspace.locate(&it.path)), it.entry.image().ok()?.clone()))
        };
        let products = images.iter().filter_map(product).collect();
        Ok(Self {
            command: command.into(),
            format: if compiler.is_some() {
                answer.format(&workspace.layout().root)
            } else {
                format
            },
            recording,
            calls: Calls::new(&first.execs, &workspace),
            needs_wrapper: AtomicBool::new(false),
            rebuilder: Rebuilder::new(&context, store.clone(), first.wall),
            profiles: Profiles::new(&context),
            store,
            proof: None,
            bystanders: Bystanders::default(),
            installer: Installer::new(workspace, None),
            baseline: Built::new(images, first.wall)?,
            facts: Facts {
                compiler,
                units,
                untuned: BTreeMap::new(),
                untuned_code: BTreeMap::new(),
                link_time,
                leaves_archives,
                products,
                dependencies: first.read,
                method: Method::WholeBuild { reason: "no replay has been proved".into() },
            },
            written: first.written,
            writes: first.writes,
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
        let workspace = &self.context.workspace;
        let locate =
            |image: &Placed| (workspace.way_to(&workspace.locate(&image.path)), image.path.clone());
        self.baseline.images().iter().map(locate).collect()
    }

    fn prover(&self) -> Prover<'_> {
        Prover {
            context: &self.context,
            store: &self.store,
            written: &self.written,
            writes: &self.writes,
        }
    }

    fn answer(&self, delta: &Delta) -> Answer {
        let subject = Subject::Project { build: self.command.clone() };
        let baseline = Answer::new(subject, &self.context, self.facts.compiler.clone());
        Answer { delta: delta.clone(), ..baseline }
    }

    fn command_for(&self, delta: &Delta) -> String {
        substitute(&self.command, &delta.parameters_over(&self.context.parameters))
    }

    /// Whether a delta changes no more than the recorded steps can follow.
    fn can_replay(&self, delta: &Delta) -> bool {
        // A replay reads the Fortran modules that the baseline's build left.
        let sets_a_macro = |flag: &String| {
            (flag.starts_with("-D") || flag.starts_with("-U"))
                && !self.context.baseline_flags.contains(flag)
        };
        let may_change_modules = delta.compiler.is_some() || delta.flags.iter().any(sets_a_macro);
        let has_modules = || self.written.iter().any(|it| it.extension() == Some("mod".as_ref()));
        self.proof.as_ref().is_some_and(|proof| proof.replayer.can_patch(&proof.graph, delta))
            && self.command_for(delta) == self.command_for(&Delta::default())
            && !(may_change_modules && has_modules())
    }

    /// Settles the compiler, its exceptions and the units, from the steps that workloads depend on.
    fn describe(&mut self, graph: &mut Graph) -> Result<(), BuildError> {
        self.facts.compiler = compiler_of(graph, &self.context);
        let Some(compiler) = &mut self.facts.compiler else {
            self.facts.units.clear();
            return refuse_without_compiler(&self.command, &self.context);
        };
        refuse_unoptimised(&self.command, graph, &self.context)?;
        let inspector = Inspector {
            context: &self.context,
            recording: &self.recording,
            read: &self.facts.dependencies,
            format: self.format,
        };
        compiler.exceptions = inspector.exceptions(graph, compiler)?;
        compiler.exceptions.hold.iter().for_each(|hold| graph.hold(hold));
        (self.facts.units, self.facts.link_time) =
            graph.costs(graph.steps.iter().map(|it| it.took));
        self.facts.untuned_code = untuned::prebuilt(&self.facts.dependencies);
        self.facts.untuned_code.extend(untuned::objects(graph, &self.context.workspace));
        self.facts.untuned = untuned::sources(graph);
        self.facts.units.iter().for_each(|unit| drop(self.facts.untuned.remove(&unit.source)));
        Ok(())
    }

    /// Keeps the `used` images as the baseline, and returns the steps that may have led to them.
    fn set_aside_others(&mut self, used: Vec<Placed>) -> Result<Graph, BuildError> {
        let mut others: Vec<_> = self.baseline.images().iter().collect();
        others.retain(|image| used.iter().all(|it| it.path != image.path));
        self.bystanders = Bystanders::new(&others, &self.context.workspace)?;
        // A stripped copy of one may be what the workloads run.
        let code = |image: &Placed| image.entry.image().ok().map(|image| image.code);
        others.retain(|image| used.iter().all(|it| code(it) != code(image)));
        let graph =
            self.recording.graph_without(&others.iter().map(|it| it.path.clone()).collect());
        self.baseline = Built::new(used, self.baseline.work())?;
        Ok(if graph.compiler().is_some() { graph } else { self.recording.whole_graph() })
    }

    /// Whether some of the graph's compiles may be out of the reach of an export that works by `PATH`.
    fn may_evade_export(&self, graph: &Graph) -> bool {
        matches!(self.format, Format::Make | Format::Wrapper)
            && !has_parameters(&self.command, &self.context)
            && graph.tuned_compiles().any(|step| step.may_bypass_path)
    }

    /// Builds from an export, and leaves out of the graph's tuning whatever that did not reach.
    /// A trial could otherwise show a gain that the user cannot have.
    fn confine_to_export(&mut self, graph: &mut Graph) -> Result<(), BuildError> {
        let delta = Delta { flags: vec![HARMLESS_FLAG.into()], ..Delta::default() };
        let exported = self.build_exported(self.format, &self.answer(&delta), &|_| Ok(()))?;
        if exported.unreached.is_empty() {
            return Ok(());
        }
        for step in &mut graph.steps {
            if step.unit().is_some_and(|unit| exported.unreached.contains(Path::new(&**unit))) {
                step.tool.compiler = None;
            }
        }
        self.describe(graph)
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
        let graph = self.prover().graph(&self.recording, self.baseline.images(), &images)?;
        let mut superset = self.set_aside_others(images)?;
        let mut verdict = match graph {
            Ok(graph) => self.prover().prove(graph, &self.baseline)?,
            Err(reason) => Err(reason),
        };
        let graph = verdict.as_mut().map_or(&mut superset, |proof| &mut proof.graph);
        self.describe(graph)?;
        if self.facts.compiler.is_some() && self.may_evade_export(graph) {
            self.confine_to_export(graph)?;
        }
        if self.facts.compiler.as_ref().is_some_and(|it| it.exceptions.has_custom_compiles) {
            verdict = Err("CMake compiles some of it in custom commands".into());
        }
        match verdict {
            Ok(proof) => {
                (self.facts.units, self.facts.link_time) = proof.replayer.costs(&proof.graph);
                self.facts.dependencies.extend(proof.replayer.dependencies());
                self.facts.method = Method::Replay;
                self.baseline = proof.baseline.clone();
                self.proof = Some(proof);
            }
            Err(reason) => self.facts.method = Method::WholeBuild { reason },
        }
        let graph = self.proof.as_ref().map_or(&superset, |proof| &proof.graph);
        find_placed_data(&self.baseline, graph, &self.facts.dependencies, &self.context)
    }

    fn build(&self, delta: &Delta, train: Train) -> Result<Built, BuildError> {
        match self.proof.as_ref().filter(|_| self.can_replay(delta)) {
            Some(proof) => proof.replayer.build(
                &proof.graph,
                &self.answer(delta).fitted().delta,
                &self.profiles.trainer(self, train),
            ),
            None => Ok(self.build_exported(self.format, &self.answer(delta), train)?.built),
        }
    }

    fn orderable(&self, delta: &Delta, source: &str) -> Result<Orderable<'_>, BuildError> {
        let proof =
            self.proof.as_ref().filter(|_| self.can_replay(delta) && delta.patches.is_empty());
        let proof = proof
            .ok_or_else(|| BuildError::Refused("only the whole build can compile it".into()))?;
        Orderable::open(&proof.replayer, Cow::Borrowed(&proof.graph), delta, source)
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
        let (command, images) = (&self.command_for(&answer.delta), &self.locations());
        let exported = self.rebuilder.build(
            &Order { format, answer, command, images },
            &self.profiles.trainer(self, train),
        )?;
        if let Some(plain) = answer.plain_in(format) {
            exported.calls.confirm(&self.calls, answer)?;
            exported.built.note_plain(plain);
        }
        self.bystanders.check(&exported.copy)?;
        Ok(exported)
    }

    fn build_plainest(
        &self,
        format: Format,
        answer: &Answer,
        train: Train,
    ) -> Result<Exported, BuildError> {
        // A build's own settings could reach the files that trials leave alone.
        let is_worth_trying =
            self.facts.untuned.is_empty() && !self.needs_wrapper.load(Ordering::Relaxed);
        if let Some(plain) = self.calls.plain_form(format, answer).filter(|_| is_worth_trying) {
            let answer = Answer { plain: Some(plain), ..answer.clone() };
            match self.build_exported(format, &answer, train) {
                Err(BuildError::Failed { .. } | BuildError::Refused(_)) => {
                    self.needs_wrapper.store(true, Ordering::Relaxed);
                }
                exported => return exported,
            }
        }
        self.build_exported(format, answer, train)
    }

    fn copy_of_baseline(&self) -> Result<Option<Exported>, BuildError> {
        // Without a mount the build's files name the first copy, and parameters need their export.
        let is_portable =
            self.context.workspace.is_mounted() && self.context.baseline_flags.is_empty();
        is_portable.then(|| self.rebuilder.duplicate(self.baseline())).transpose()
    }

    fn installer(&self) -> &Installer {
        &self.installer
    }

    fn compilations(&self, unit: &str) -> Vec<Compilation> {
        let of = |graph: &Graph| graph.compilations(unit, &self.context, |_| None);
        self.proof.as_ref().map_or_else(|| of(&self.recording.whole_graph()), |it| of(&it.graph))
    }
}

fn compiler_of(graph: &Graph, context: &Context) -> Option<Compiler> {
    Some(Compiler { meson_commands: meson_commands(&context.workspace), ..graph.compiler()? })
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
fn refuse_unoptimised(command: &str, graph: &Graph, context: &Context) -> Result<(), BuildError> {
    let is_optimised = graph.tuned_compiles().any(Step::is_optimised);
    let example = graph.tuned_compiles().find_map(|step| Some((step.unit()?, step.level())));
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
