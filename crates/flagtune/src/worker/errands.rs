//! Finding out what a stage needs to know for its proposals.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::Worker;
use super::intake::{Builder, Chore};
use crate::error::Error;
use crate::evaluate::{Errand, Finding};
use crate::lab::{Attempt, Depth, FileTimes, Stop};
use crate::loops::{self, FilePatch};
use crate::predict::{Foresight, Hot, hot_functions, model_for};
use crate::recipe::{Kind, Recipe, Step};
use crate::secrets::hide;

impl Worker<'_> {
    pub(super) fn run_errand(
        &mut self,
        errand: Errand,
        time: Option<Duration>,
    ) -> Attempt<Finding> {
        Ok(match errand {
            Errand::FindPatches { builds, seconds } => self.patches(builds, seconds)?,
            Errand::ListInstructionSets(recipe) => {
                let substitutes = self.substitutes(&recipe)?;
                Finding::InstructionSets(recipe, substitutes)
            }
            Errand::TimeFiles(recipes) => Finding::FileTimes(self.time_files(&recipes)?),
            Errand::Order { leader, earlier, most_tries } => Finding::Ordered {
                notes: self.order(&leader, earlier.map(|it| *it), time, most_tries)?,
            },
            Errand::Predict => unreachable!("it is run beside the trials"),
        })
    }

    /// A study does not fail for want of patches, whatever keeps them from being found.
    fn patches(&mut self, mut builds: Vec<Recipe>, seconds: Option<f64>) -> Attempt<Finding> {
        // Compilers leave the widest vectors unused unless they are asked, and blocked loops want them.
        let wide = Step::option("-mprefer-vector-width", "-mprefer-vector-width=512");
        for build in builds.iter_mut().filter(|it| it.has(Kind::Isa) && loops::vector_bytes() == 64)
        {
            let widened = build.with([&wide]);
            if self.builder.space.variant(&widened) != self.builder.space.variant(build) {
                *build = widened;
            }
        }
        let variants = Vec::from_iter(builds.iter().map(|it| self.builder.space.variant(it)));
        let time = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
        let offer = match loops::offer(&mut self.bench, &variants, time) {
            Err(Stop::Cancelled | Stop::Fatal(Error::Interrupted)) => return Err(Stop::Cancelled),
            offer => offer.unwrap_or_default(),
        };
        // The store would hide what looks like a secret, and the patch would then be another.
        let step = |FilePatch { file, diff, what }| {
            (hide(&diff) == diff).then_some(Step::Patch { file, diff, what })
        };
        let restructured = offer.restructured.into_iter().filter_map(|(build, patches)| {
            Some(builds[build].with(&patches.into_iter().map(step).collect::<Option<Vec<_>>>()?))
        });
        let fusions = offer.fusions.into_iter().filter_map(step).collect();
        Ok(Finding::Patches { restructured: restructured.collect(), fusions, note: offer.note })
    }

    fn time_files(&self, recipes: &[Recipe]) -> Attempt<Vec<FileTimes>> {
        let variants = recipes.iter().map(|recipe| self.builder.space.variant(recipe));
        let timed = self.bench.lab().build_all(variants).into_iter().map(|built| {
            match built.and_then(|candidate| self.bench.time_by_file(&candidate)) {
                Err(Stop::Rejected(..)) => Ok(FileTimes::new()),
                times => times,
            }
        });
        timed.collect()
    }

    /// Empty where sampling is forbidden; the model still knows what helps most programs.
    pub(super) fn hot_functions(&self) -> Vec<Hot> {
        let lab = self.bench.lab();
        let sampled = lab.sample(&lab.baseline, Depth::Shares);
        sampled.and_then(|sampled| hot_functions(lab, &sampled)).unwrap_or_default()
    }
}

impl Builder {
    /// Asks the model for candidates. Nothing here can fail a study: a search that gets no
    /// predictions has its levers, and finds any real fault itself.
    pub(super) fn predict(&self, chores: &Sender<Chore>) -> Finding {
        let Foresight { candidates, prior } = self.foresight(chores).unwrap_or_default();
        let levers = candidates.iter().flat_map(|(name, it)| self.space.lever(0, name, it));
        let prior = prior.into_iter().filter_map(|(knob, factor)| {
            let name = &self.space.branches[0].catalogue.knobs[knob].name;
            Some((self.space.axes.iter().position(|axis| axis.dimension.name == *name)?, factor))
        });
        Finding::Predictions { levers: levers.collect(), prior: prior.collect() }
    }

    fn foresight(&self, chores: &Sender<Chore>) -> Option<Foresight> {
        let branch = self.space.branches.first()?;
        let model = model_for(&self.lab.config, branch.compiler.family).ok()??;
        let hot = || {
            let (asker, answer) = mpsc::channel();
            let asked = chores.send(Chore::FindHotFunctions(asker));
            asked.ok().and_then(|()| answer.recv().ok()).unwrap_or_default()
        };
        Foresight::of(&self.lab, branch, &model, hot).ok()
    }
}
