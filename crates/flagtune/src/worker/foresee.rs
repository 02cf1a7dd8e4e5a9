//! Asking the model for `auto`'s first candidates, beside the first trials.
//!
//! Nothing here can fail a study. A search that gets no predictions has its levers, and finds any
//! real fault itself.

use std::sync::mpsc::{self, Sender};

use flagtune_search::Lever;

use super::intake::{Intake, Task};
use super::{Reply, Worker};
use crate::lab::Depth;
use crate::predict::{Foresight, Hot, hot_functions, model_for};

impl Worker<'_> {
    /// Empty where sampling is forbidden; the model still knows what helps most programs.
    pub(super) fn hot_functions(&self) -> Vec<Hot> {
        let rig = self.bench.rig();
        let sampled = rig.sample(&rig.baseline, Depth::Shares);
        sampled.and_then(|sampled| hot_functions(rig, &sampled)).unwrap_or_default()
    }
}

impl Intake<'_> {
    pub(super) fn foresee(&self, tasks: &Sender<Task>) {
        let Foresight { candidates, prior } = self.foresight(tasks).unwrap_or_default();
        let dimension = |knob| self.space.dimension_of_knob(knob);
        let levers = candidates.into_iter().map(|(name, settings)| {
            let settings =
                settings.into_iter().map(|(knob, value)| (dimension(knob), value as f64));
            Lever { name, settings: settings.collect() }
        });
        let prior = prior.into_iter().map(|(knob, factor)| (dimension(knob), factor));
        (self.reply)(Reply::Predicted { levers: levers.collect(), prior: prior.collect() });
    }

    fn foresight(&self, tasks: &Sender<Task>) -> Option<Foresight> {
        let branch = self.space.branches.first()?;
        let model = model_for(&self.rig.config, branch.compiler.family).ok()??;
        let hot = || {
            let (asker, answer) = mpsc::channel();
            let asked = tasks.send(Task::FindHotFunctions(asker));
            asked.ok().and_then(|()| answer.recv().ok()).unwrap_or_default()
        };
        Foresight::of(&self.rig, branch, &model, hot).ok()
    }
}
