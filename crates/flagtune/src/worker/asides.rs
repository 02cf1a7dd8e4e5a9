//! What is measured beside the answer: the standard levels, the trade-off front, and what options
//! that the user has not allowed would add.

use flagtune_search::Point;
use flagtune_toolchain::{Catalogue, Class, Compiler, Flags, Subject};

use super::Worker;
use super::discover::{catalogue, other_compiler, probed_classes};
use crate::lab::{Attempt, Cause, Comparison, Contestant, Rounds, Stop, Workloads};
use crate::plan::LEVELS;
use crate::record::{Aside, Standing, TradeOff, why_unlisted};
use crate::space::{Candidate, Variant, names_a_processor};

impl Worker<'_> {
    /// `notes` gets a sentence on each level that is rejected.
    pub(super) fn levels(&mut self, notes: &mut Vec<String>) -> Attempt<Vec<Aside>> {
        self.stage("measuring the standard levels");
        let baseline = self.bench.rig().baseline.clone();
        let variants = LEVELS.map(|level| {
            let mut variant = baseline.variant.clone();
            variant.recipe.flags.push(level.into());
            (level.to_string(), variant)
        });
        let measured = self
            .against_baseline(variants, |level, cause| notes.push(why_unlisted(&level, cause)))?;
        let scorer = self.bench.scorer();
        let fit = measured.into_iter().filter(|(_, it)| !it.breaks_limits(scorer));
        Ok(fit.map(|(name, it)| Aside { key: Some(it.key), ..it.aside(name, scorer) }).collect())
    }

    /// Measures the search's front again, since single runs put some there by luck.
    pub(super) fn front(
        &mut self,
        points: &[Point],
        answer: &Contestant,
    ) -> Attempt<Vec<TradeOff>> {
        self.stage("measuring the trade-off front");
        let variants = points.iter().map(|point| {
            let variant = self.space.variant(&Candidate::everywhere(point.clone()));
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
        let (baseline, rounds) = (self.bench.rig().baseline.clone(), self.aside_rounds());
        self.bench.compare_or_reject(&baseline, variants, rounds, |label, rejection, key| {
            self.arena.known.extend(key.map(|key| (key, Standing::Rejected(rejection.clone()))));
            reject(label, rejection.cause);
        })
    }

    /// Pushes each probe as it is measured, so that running out of time keeps the earlier ones.
    pub(super) fn probe(&mut self, answer: &Contestant, probes: &mut Vec<Aside>) -> Attempt<()> {
        self.stage("probing options that are not allowed");
        let rig = self.bench.rig().clone();
        for class in probed_classes(&rig) {
            let variant = self.with_class(&answer.variant, class);
            probes.extend(self.probe_one(
                format!("--allow {class}"),
                variant,
                answer,
                class != Class::Pgo,
            )?);
        }
        if let Some(command) = other_compiler(&rig) {
            let variant = self.with_compiler(&answer.variant, &command);
            // With sources the first compiler that is named is the baseline's, which must stay.
            let own = self.space.branches.first().map(|own| &own.compiler.command);
            let own = own.filter(|_| matches!(rig.config.subject, Some(Subject::Sources { .. })));
            let options: Vec<_> =
                own.into_iter().chain([&command]).map(|it| format!("--compiler {it}")).collect();
            probes.extend(self.probe_one(options.join(" "), variant, answer, false)?);
        }
        Ok(())
    }

    /// `None` unless the variant measurably gains, and would pass as an answer. One that `rounds`
    /// differently is expected to change the output, which is only noted.
    fn probe_one(
        &mut self,
        name: String,
        variant: Option<Variant>,
        answer: &Contestant,
        rounds: bool,
    ) -> Attempt<Option<Aside>> {
        let Some(variant) = variant else { return Ok(None) };
        let (rig, count) = (self.bench.rig().clone(), self.aside_rounds());
        let built = if rounds { rig.build_unguarded(variant) } else { rig.build(variant) };
        let probed = built.and_then(|contestant| {
            let (comparison, changes_output) = self
                .bench
                .leniently(|bench| bench.compare(answer, &contestant, Workloads::All, count))?;
            self.bench.refuse_regression(&contestant, &comparison, true)?;
            let scorer = self.bench.scorer();
            if !comparison.shows_improvement(scorer)
                || comparison.breaks_limits(scorer)
                || changes_output && !rounds
            {
                return Ok(None);
            }
            if !rounds && rig.config.options.check.is_some() {
                rig.build_for_release(contestant.variant, None)?;
            }
            Ok(Some(Aside { changes_output, ..comparison.aside(name, scorer) }))
        });
        match probed {
            Err(Stop::Rejected(..)) => Ok(None),
            probed => probed,
        }
    }

    fn with_class(&self, answer: &Variant, class: Class) -> Option<Variant> {
        let mut variant = answer.clone();
        if class == Class::Pgo {
            variant.recipe.pgo = true;
            variant.recipe.passes.clear();
            return Some(variant);
        }
        let compiler =
            answer.recipe.compiler.as_ref().or(Some(&self.space.branches.first()?.compiler))?;
        let catalogue = catalogue(compiler, self.bench.rig(), Some(class)).ok()?;
        let lever = catalogue.levers.iter().find(|lever| lever.name == class.to_string())?;
        // Neither held files nor a ban on fusing would be needed if the class were allowed.
        let had_held_files = !std::mem::take(&mut variant.recipe.held).is_empty();
        variant.recipe.flags.retain(|flag| flag != "-mno-fma");
        // The search has judged the instruction set, and the class must not get the credit for it.
        let keeps_to_the_answer = |&(knob, _): &(usize, i64)| {
            let name = &catalogue.knobs[knob].name;
            had_held_files
                || !names_a_processor(name)
                || answer.recipe.flags.iter().any(|it| names_a_processor(it))
        };
        let settings: Vec<_> = lever.settings.iter().copied().filter(keeps_to_the_answer).collect();
        variant.recipe.flags.extend(all_flags(&catalogue, &settings));
        Some(variant)
    }

    /// The answer's flags mean nothing to another compiler, so that gets its own best lever.
    fn with_compiler(&self, answer: &Variant, command: &str) -> Option<Variant> {
        let rig = self.bench.rig();
        let compiler = Compiler::detect(command, &rig.supervisor).ok()?;
        if self.space.branches.iter().any(|it| it.compiler.identity == compiler.identity) {
            return None;
        }
        let catalogue = catalogue(&compiler, rig, None).ok()?;
        let mut variant = Variant::with_values(&rig.config.parameters, &answer.parameters);
        variant.recipe.flags.extend(all_flags(&catalogue, &catalogue.levers.first()?.settings));
        variant.recipe.compiler = Some(compiler);
        Some(variant)
    }

    fn aside_rounds(&self) -> Rounds {
        Rounds::exactly(if self.bench.noise.is_none() { 2 } else { self.plan.aside_rounds })
    }
}

fn all_flags(catalogue: &Catalogue, settings: &[(usize, i64)]) -> Vec<String> {
    let Flags { program, unit } = catalogue.flags(settings);
    [program, unit].concat()
}
