//! The ways to build a variant.

use std::thread;
use std::time::Duration;

use flagtune_measure::{Instant, Limits, without_pause};
use flagtune_toolchain::export::{Answer, Format};
use flagtune_toolchain::{
    BuildError, Built, Class, Delta, Exported, Orderable, Subject, classes_of,
};

use super::run::Conditions;
use super::setup::candidate;
use super::{Attempt, Candidate, Cause, Lab, Stop};
use crate::error::Error;
use crate::plan::TUNED_BUILD;
use crate::variant::Variant;

/// Instrumented code, or the project's tests on a poor candidate, may be this many times slower.
const PATIENCE: u32 = 5;

impl Lab {
    /// Builds `variant` as quickly as possible, less whatever would break a promise.
    pub fn build(&self, variant: Variant) -> Attempt<Candidate> {
        self.lay_out(self.build_as_linked(variant)?, None)
    }

    /// The same without any new layout of its code.
    pub(super) fn build_as_linked(&self, variant: Variant) -> Attempt<Candidate> {
        Ok(self.guarded(variant, |variant| Ok((self.build_for_inspection(variant)?, ())))?.0)
    }

    /// For measuring what the user has not allowed.
    pub fn build_unguarded(&self, variant: Variant) -> Attempt<Candidate> {
        let train = |built: &Built| self.train(&variant, built);
        let built = self.program.as_ref().map(|program| program.build(&variant.delta, &train));
        Ok(candidate(variant.clone(), built.transpose()?, &self.config.workloads))
    }

    /// Builds a recipe of the user's own with nothing left out, and runs the project's tests on it.
    /// Also says whether the guard would have let it pass as it is.
    pub fn build_as_given(&self, variant: Variant) -> Attempt<(Candidate, bool)> {
        let linked = self.build_unguarded(variant.clone())?;
        let keeps_promises = match self.build_as_linked(variant.clone()) {
            Err(Stop::Rejected(..)) => false,
            guarded => guarded?.key == linked.key,
        };
        let candidate = self.lay_out(linked, None)?;
        if self.config.options.check.is_some() {
            self.check(&candidate, self.export(&variant, None, None)?.as_ref())?;
        }
        Ok((candidate, keeps_promises))
    }

    /// The classes of the variant's flags that the user has not allowed.
    pub fn forbidden_classes(&self, variant: &Variant) -> Vec<Class> {
        let Delta { compiler, flags, files, .. } = &variant.delta;
        let compiler = compiler.as_ref().or(self.facts().and_then(|facts| facts.compiler.as_ref()));
        let flags = Vec::from_iter(flags.iter().chain(files.values().flatten()).cloned());
        let classes = compiler.into_iter().flat_map(|compiler| classes_of(compiler, &flags));
        classes.filter(|class| !class.is_allowed_by(&self.config.allow)).collect()
    }

    /// Readies a source for compiling with the variant's flags and another order of passes.
    pub fn orderable(&self, variant: &Variant, source: &str) -> Result<Orderable<'_>, BuildError> {
        let program =
            self.program.as_ref().ok_or(BuildError::Refused("nothing is built".into()))?;
        let delta = self.restrain_tuned(variant.clone())?.delta;
        if delta.held.contains(source) {
            return Err(BuildError::Refused("another order could round it differently".into()));
        }
        program.orderable(&delta, source)
    }

    /// Builds several at once.
    pub fn build_all(
        &self,
        variants: impl IntoIterator<Item = Variant>,
    ) -> Vec<Attempt<Candidate>> {
        let variants: Vec<Variant> = variants.into_iter().collect();
        let batches = variants.chunks(2 * self.config.jobs).flat_map(|batch| {
            thread::scope(|scope| {
                let builds: Vec<_> =
                    batch.iter().map(|v| scope.spawn(|| self.build(v.clone()))).collect();
                builds
                    .into_iter()
                    .map(|build| build.join().expect("a build does not panic"))
                    .collect::<Vec<_>>()
            })
        });
        batches.collect()
    }

    /// Builds `variant` as the user will, from its export, and runs the project's tests on it.
    /// Without a `format`, the one for the project's build system is used.
    pub fn build_for_release(
        &self,
        variant: Variant,
        format: Option<Format>,
    ) -> Attempt<Candidate> {
        self.release(variant, format, None)
    }

    /// The same from an export whose form is settled, which `as_exported` adds to the answer.
    pub fn build_as_exported(
        &self,
        variant: Variant,
        format: Option<Format>,
        as_exported: &dyn Fn(Answer) -> Answer,
    ) -> Attempt<Candidate> {
        self.release(variant, format, Some(as_exported))
    }

    fn release(
        &self,
        variant: Variant,
        format: Option<Format>,
        as_exported: Option<&dyn Fn(Answer) -> Answer>,
    ) -> Attempt<Candidate> {
        let (candidate, exported) = self.guarded(variant, |variant| {
            let exported = self.export(&variant, format, as_exported)?;
            let built = exported.as_ref().map(|exported| exported.built.clone());
            Ok((candidate(variant, built, &self.config.workloads), exported))
        })?;
        let folder =
            as_exported.zip(self.answer(&candidate.variant)).and_then(|(add, it)| add(it).folder);
        let candidate = self.lay_out(candidate, folder.map(|folder| folder.layout()))?;
        let reordered = candidate.built.as_ref().filter(|built| built.layout().is_some());
        exported.iter().zip(reordered).try_for_each(|(it, built)| it.replace_images(built))?;
        self.check(&candidate, exported.as_ref())?;
        Ok(candidate)
    }

    /// `None` if there is nothing to build.
    fn answer(&self, variant: &Variant) -> Option<Answer> {
        let (subject, compiler) = (self.config.subject.clone()?, self.facts()?.compiler.clone());
        Some(variant.answer(subject, compiler, &self.baseline.variant, &self.config.workloads))
    }

    /// `None` if there is nothing to build.
    fn export(
        &self,
        variant: &Variant,
        format: Option<Format>,
        as_exported: Option<&dyn Fn(Answer) -> Answer>,
    ) -> Attempt<Option<Exported>> {
        let Some((program, answer)) = self.program.as_ref().zip(self.answer(variant)) else {
            return Ok(None);
        };
        let format = format.unwrap_or_else(|| answer.format(&self.config.root));
        let train = &|built: &Built| self.train(variant, built);
        Ok(Some(match as_exported {
            Some(as_exported) => program.build_exported(format, &as_exported(answer), train)?,
            None => program.build_plainest(format, &answer, train)?,
        }))
    }

    /// Makes sure that the baseline passes the project's tests, and says about how long
    /// [`build_for_release`](Self::build_for_release) will take.
    pub(super) fn rehearse_release(&mut self) -> Attempt<Duration> {
        let building = match (&self.config.subject, self.facts()) {
            // One compiler command takes its sources in turn.
            (Some(Subject::Sources { .. }), Some(facts)) => {
                facts.link_time + facts.units.iter().map(|unit| unit.build_time).sum()
            }
            _ => self.baseline_build_time,
        };
        let checking = match self.config.options.check.clone() {
            Some(command) => self.rehearse_check(&command)?,
            None => Duration::ZERO,
        };
        self.check_limit = Some(checking * 2 * PATIENCE + Duration::from_secs(2));
        Ok(checking + building.mul_f64(TUNED_BUILD))
    }

    /// Gives the time of the baseline's check, once its writes have been redirected.
    fn rehearse_check(&mut self, command: &str) -> Attempt<Duration> {
        loop {
            self.undo_last_run()?;
            let exported =
                match self.program.as_ref().map_or(Ok(None), |it| it.copy_of_baseline())? {
                    None => self.export(&self.baseline.variant, None, None)?,
                    copy => copy,
                };
            let started = Instant::now();
            let checked = self.check(&self.baseline, exported.as_ref());
            let stopped = self.workspace.take_stopped_writes();
            match checked {
                _ if !stopped.is_empty() => self.redirect(&stopped, command)?,
                // Tests that use ptrace themselves, as LeakSanitizer does, fail under it.
                Err(Stop::Rejected(..)) if self.inspects_check => self.inspects_check = false,
                checked => return checked.map(|()| started.elapsed()),
            }
        }
    }

    /// Runs `--check` where the candidate was exported, so that what it builds is tuned too, and
    /// what it changes is thrown away.
    fn check(&self, candidate: &Candidate, exported: Option<&Exported>) -> Attempt<()> {
        let Some(command) = &self.config.options.check else { return Ok(()) };
        let limits = Limits { time: self.check_limit, ..Limits::default() };
        let checked = without_pause(|| {
            self.undo_last_run()?;
            let journal = self.files().new_journal();
            let values = candidate.variant.substitutions();
            let (_installed, mut process, workspace) = match exported {
                Some(exported) => {
                    let process =
                        self.launched(candidate, command, |it| exported.shell(it, values));
                    (None, process, exported.workspace())
                }
                None => {
                    let (installed, process) =
                        self.prepare(self.site(), candidate, command, false)?;
                    (installed, process, &*self.workspace)
                }
            };
            if self.inspects_check {
                process.probes.inspector = workspace.inspector(Some(journal.clone()));
            }
            let finished = self.run(command, process, Conditions { limits, ..Default::default() });
            // The next check must not pass on what this one has left in a temporary folder.
            self.files().undo_journal(&journal).map_err(Error::io("cannot undo the --check"))?;
            self.expect(0, candidate, command, &finished?)
        });
        match checked {
            Err(Stop::Rejected(rejection, _)) => {
                Err(candidate.reject(Cause::Check, rejection.detail))
            }
            other => other,
        }
    }

    /// Runs instrumented code on the workloads that steer the search, to write its profile.
    pub(super) fn train(&self, variant: &Variant, built: &Built) -> Result<(), BuildError> {
        let trainee = candidate(variant.clone(), Some(built.clone()), &self.config.workloads);
        for workload in self.config.tuning_workloads() {
            let mut limits = self.limits[workload];
            limits.time = limits.time.map(|time| time * PATIENCE);
            let failed = |message| BuildError::Failed { what: "training".into(), message };
            match self.execute(&trainee, workload, Conditions { limits, ..Conditions::default() }) {
                Ok(_) => {}
                Err(Stop::Cancelled) => return Err(BuildError::Cancelled),
                Err(Stop::Rejected(rejection, _)) => return Err(failed(rejection.detail)),
                Err(Stop::Fatal(error)) => return Err(failed(error.to_string())),
            }
        }
        Ok(())
    }
}
