//! What is measured beside the answer: the standard levels, the trade-off front, and what options
//! that the user has not allowed would add.

use std::time::Duration;

use flagtune_measure::{CodeHash, Instant};
use flagtune_toolchain::{Class, Flags};

use super::Worker;
use super::confirm::ASSURED_CONFIRMATION;
use crate::lab::{Attempt, Candidate, Cause, Comparison, Rejection, Rounds, Stop, Workloads};
use crate::menu::Withheld;
use crate::plan::LEVELS;
use crate::recipe::{Kind, Recipe};
use crate::record::{Aside, Conclusion, Prospect, Standing, TradeOff, why_unlisted};
use crate::space::{catalogue, probed_classes};
use crate::variant::{Variant, names_a_processor};

pub(super) fn before(end: Instant, seconds: f64) -> Instant {
    end.checked_sub(Duration::from_secs_f64(seconds)).unwrap_or(end)
}

impl Worker<'_> {
    /// A conclusion with only these in it. The last `confirmation` seconds before the `end` are kept
    /// for the answer, though what was planned may take some of them.
    pub(super) fn asides(
        &mut self,
        answer: &Candidate,
        front: &[Recipe],
        end: Option<Instant>,
        confirmation: f64,
    ) -> Attempt<Conclusion> {
        let (plan, mut conclusion) = (self.plan, Conclusion::default());
        let before = |seconds| end.map(|end| before(end, seconds));
        let (until, spare) = (before(ASSURED_CONFIRMATION * confirmation), before(confirmation));
        // Where runs are noisy, spare time does more for the proof.
        let is_spared = confirmation == 0.0 || !plan.is_noisy(self.bench.paired_deviation());
        let slot = |planned: f64| {
            let needed = Duration::from_secs_f64(2.0 * plan.costs.full_build);
            let has_room = spare.is_some_and(|spare| Instant::now() + needed < spare);
            if planned > 0.0 { Some(until) } else { (has_room && is_spared).then_some(spare) }
        };
        if plan.front > 0.0 {
            self.if_time(until, |worker| {
                worker.front(front, answer).map(|it| conclusion.front = it)
            })?;
        }
        let levels = |worker: &mut Self| {
            worker.levels(&mut conclusion.notes).map(|levels| conclusion.levels = levels)
        };
        if let Some(until) = slot(plan.levels).filter(|_| plan.costs.has_levels) {
            self.if_time(until, levels)?;
        }
        if let Some(until) = slot(plan.probes).filter(|_| plan.costs.probes > 0) {
            self.if_time(until, |worker| worker.probe(answer, &mut conclusion.probes))?;
        }
        Ok(conclusion)
    }

    /// Runs an optional step until `deadline`.
    pub(super) fn if_time(
        &mut self,
        deadline: Option<Instant>,
        step: impl FnOnce(&mut Self) -> Attempt<()>,
    ) -> Attempt<()> {
        let supervisor = self.bench.lab().supervisor.clone();
        supervisor.set_deadline(deadline);
        let result = step(self);
        supervisor.set_deadline(None);
        match result {
            Err(Stop::Fatal(error)) => Err(error.into()),
            _ if supervisor.is_cancelled() => Err(Stop::Cancelled),
            Err(Stop::Rejected(rejection, key)) => {
                self.note_failure(key, rejection);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The same code may come again, even as the answer, and then it must not be run or proved.
    pub(super) fn note_failure(&mut self, key: Option<CodeHash>, rejection: Rejection) {
        self.knowledge.known.extend(key.map(|key| (key, Standing::Rejected(rejection))));
    }

    /// `notes` gets a sentence on each level that is rejected.
    fn levels(&mut self, notes: &mut Vec<String>) -> Attempt<Vec<Aside>> {
        self.announce("measuring the standard levels");
        let baseline = self.bench.lab().baseline.clone();
        let variants = LEVELS.map(|level| {
            let mut variant = baseline.variant.clone();
            variant.delta.flags.push(level.into());
            (level.to_string(), variant)
        });
        let measured = self
            .against_baseline(variants, |level, cause| notes.push(why_unlisted(&level, cause)))?;
        let scorer = self.bench.scorer();
        let fit = measured.into_iter().filter(|(_, it)| !it.breaks_limits(scorer));
        Ok(fit.map(|(name, it)| Aside { key: Some(it.key), ..it.aside(name, scorer) }).collect())
    }

    /// Measures the search's front again, since single runs put some there by luck.
    fn front(&mut self, recipes: &[Recipe], answer: &Candidate) -> Attempt<Vec<TradeOff>> {
        self.announce("measuring the trade-off front");
        let variants = recipes.iter().map(|recipe| {
            let variant = self.builder.space.variant(recipe);
            (variant.settings(), variant)
        });
        let mut variants: Vec<_> = variants.collect();
        if variants.iter().all(|(_, variant)| *variant != answer.variant) {
            variants.push((answer.variant.settings(), answer.variant.clone()));
        }
        let measured = self.against_baseline(variants, |_, _| {})?;
        let scorer = self.bench.scorer();
        let fit = measured.into_iter().filter(|(_, it)| !it.breaks_limits(scorer));
        let trade_offs = fit.map(|(settings, comparison)| {
            let saving = comparison.gain_in(|sample| Some(scorer.score(sample).versus));
            let versus = saving.map_or(1.0, |saving| (-saving.centre).exp());
            TradeOff {
                settings,
                gain: comparison.gain(scorer).into(),
                versus,
                key: Some(comparison.key),
            }
        });
        Ok(crate::front::undominated(trade_offs.collect(), |t| (-t.gain.speedup, t.versus)))
    }

    /// Remembers any build that fails, since a finalist may have the same code.
    fn against_baseline<L>(
        &mut self,
        variants: impl IntoIterator<Item = (L, Variant)>,
        mut reject: impl FnMut(L, Cause),
    ) -> Attempt<Vec<(L, Comparison)>> {
        let (baseline, rounds) = (self.bench.lab().baseline.clone(), self.aside_rounds());
        self.bench.compare_or_reject(
            &baseline,
            variants,
            || rounds,
            |label, rejection, key| {
                self.knowledge
                    .known
                    .extend(key.map(|key| (key, Standing::Rejected(rejection.clone()))));
                reject(label, rejection.cause);
            },
        )
    }

    /// Pushes each probe as it is measured, so that running out of time keeps the earlier ones.
    fn probe(&mut self, answer: &Candidate, probes: &mut Vec<Aside>) -> Attempt<()> {
        self.announce("probing options that are not allowed");
        for class in probed_classes(self.bench.lab()) {
            let Some(variant) = self.with_class(&answer.variant, class) else { continue };
            match self.probe_one(format!("--allow {class}"), variant, answer) {
                Err(Stop::Rejected(rejection, key)) => self.note_failure(key, rejection),
                probe => probes.extend(probe?),
            }
        }
        Ok(())
    }

    /// `None` unless the variant measurably gains. It is expected to change the output, which is only
    /// noted.
    fn probe_one(
        &mut self,
        name: String,
        variant: Variant,
        answer: &Candidate,
    ) -> Attempt<Option<Aside>> {
        let (probe, rounds) = (self.bench.lab().build_unguarded(variant)?, self.aside_rounds());
        let (comparison, changes_output) =
            self.bench.leniently(|bench| bench.compare(answer, &probe, Workloads::All, rounds))?;
        self.bench.refuse_regression(&probe, &comparison, true)?;
        let scorer = self.bench.scorer();
        let gains = comparison.shows_improvement(scorer) && !comparison.breaks_limits(scorer);
        Ok(gains.then(|| Aside { changes_output, ..comparison.aside(name, scorer) }))
    }

    /// What the menu's withheld settings gain over the `answer` of this recipe, if they measurably do.
    pub(super) fn prospect(
        &mut self,
        recipe: &Recipe,
        answer: &Candidate,
    ) -> Attempt<Option<Prospect>> {
        let withheld = self.builder.menu.withheld.clone();
        let Some(Withheld { class, steps, price }) = withheld else {
            return Ok(None);
        };
        self.announce(&format!("measuring what --allow {class} would add"));
        let lab = self.bench.lab().clone();
        let other = if steps.has(Kind::Memory) {
            let launcher = recipe.without(Kind::Memory).with(steps.steps()).launcher();
            let other = lab.relaunch(answer, launcher);
            lab.extra_memory(&other, lab.config.tuning_workloads())?;
            other
        } else {
            lab.build(self.builder.space.variant(&recipe.with(steps.steps())))?
        };
        let comparison =
            self.bench.compare(answer, &other, Workloads::Tuning, self.aside_rounds())?;
        let scorer = self.bench.scorer();
        let gains = comparison.shows_improvement(scorer) && !comparison.breaks_limits(scorer);
        Ok(gains.then(|| Prospect { allow: class, gain: comparison.gain(scorer).into(), price }))
    }

    fn with_class(&self, answer: &Variant, class: Class) -> Option<Variant> {
        let mut variant = answer.clone();
        let compiler = answer
            .delta
            .compiler
            .as_ref()
            .or(Some(&self.builder.space.branches.first()?.compiler))?;
        let catalogue = catalogue(compiler, self.bench.lab(), Some(class)).ok()?;
        let lever = catalogue.levers.iter().find(|lever| lever.name == class.to_string())?;
        // Neither held files nor a ban on fusing would be needed if other rounding were allowed.
        let had_held_files = !variant.delta.held.is_empty();
        if class != Class::Interposition {
            (variant.delta.held, variant.delta.unreplaced) = Default::default();
            variant.delta.flags.retain(|flag| flag != "-mno-fma");
        }
        // The search has judged the instruction set, and the class must not get the credit for it.
        let keeps_to_the_answer = |&(knob, _): &(usize, i64)| {
            let name = &catalogue.knobs[knob].name;
            had_held_files
                || !names_a_processor(name)
                || answer.delta.flags.iter().any(|it| names_a_processor(it))
        };
        let settings: Vec<_> = lever.settings.iter().copied().filter(keeps_to_the_answer).collect();
        let Flags { program, unit } = catalogue.flags(&settings);
        variant.delta.flags.extend(program.into_iter().chain(unit));
        Some(variant)
    }

    pub(super) fn aside_rounds(&self) -> Rounds {
        Rounds::exactly(if self.bench.noise.is_none() { 2 } else { self.plan.aside_rounds })
    }
}
