//! What is measured beside the answer: the standard levels, the trade-off front, and what options
//! that the user has not allowed would add.

use flagtune_search::Point;
use flagtune_toolchain::{Catalogue, Class, Compiler, Flags};

use super::Worker;
use super::discover::{catalogue, other_compiler, probed_classes};
use crate::lab::{Attempt, Comparison, Contestant, Rounds, Stop, Workloads};
use crate::plan::LEVELS;
use crate::record::{Aside, TradeOff};
use crate::space::{Candidate, Variant, names_a_processor};

impl Worker<'_> {
    pub(super) fn levels(&mut self) -> Attempt<Vec<Aside>> {
        self.stage("measuring the standard levels");
        let baseline = self.bench.rig().baseline.clone();
        let variants = LEVELS.map(|level| {
            let mut variant = baseline.variant.clone();
            variant.recipe.flags.push(level.into());
            (level.to_string(), variant)
        });
        let measured = self.bench.compare_variants(&baseline, variants, self.aside_rounds())?;
        Ok(measured
            .into_iter()
            .map(|(name, comparison)| comparison.aside(name, self.bench.scorer()))
            .collect())
    }

    /// Measures the search's front again, since single runs put some there by luck.
    pub(super) fn front(
        &mut self,
        points: &[Point],
        answer: &Contestant,
    ) -> Attempt<Vec<TradeOff>> {
        self.stage("measuring the trade-off front");
        let baseline = self.bench.rig().baseline.clone();
        let variants = points.iter().map(|point| {
            let variant = self.space.variant(&Candidate::everywhere(point.clone()));
            (variant.settings(), variant)
        });
        let mut variants: Vec<_> = variants.collect();
        if variants.iter().all(|(_, variant)| *variant != answer.variant) {
            variants.push((answer.variant.settings(), answer.variant.clone()));
        }
        let measured = self.bench.compare_variants(&baseline, variants, self.aside_rounds())?;
        let scorer = self.bench.scorer();
        let trade_offs = measured.into_iter().map(|(settings, comparison)| {
            let saving = comparison.gain_in(|sample| Some(scorer.score(sample).versus));
            let versus = saving.map_or(1.0, |saving| (-saving.centre).exp());
            TradeOff { settings, gain: comparison.gain(scorer).into(), versus }
        });
        Ok(crate::front::undominated(trade_offs.collect(), |t| (-t.gain.speedup, t.versus)))
    }

    /// Pushes each probe as it is measured, so that running out of time keeps the earlier ones.
    pub(super) fn probe(&mut self, answer: &Contestant, probes: &mut Vec<Aside>) -> Attempt<()> {
        self.stage("probing options that are not allowed");
        let rig = self.bench.rig().clone();
        for class in probed_classes(&rig) {
            let variant = self.with_class(&answer.variant, class);
            probes.extend(self.probe_one(format!("--allow {class}"), variant, answer)?);
        }
        if let Some(command) = other_compiler(&rig) {
            let variant = self.with_compiler(&answer.variant, &command);
            probes.extend(self.probe_one(format!("--compiler {command}"), variant, answer)?);
        }
        Ok(())
    }

    fn probe_one(
        &mut self,
        name: String,
        variant: Option<Variant>,
        answer: &Contestant,
    ) -> Attempt<Option<Aside>> {
        let Some(variant) = variant else { return Ok(None) };
        let rounds = self.aside_rounds();
        let measured = self.bench.rig().build_unguarded(variant).and_then(|contestant| {
            self.bench
                .leniently(|bench| bench.compare(answer, &contestant, Workloads::Tuning, rounds))
        });
        let scorer = self.bench.scorer();
        let breaks_a_limit = |comparison: &Comparison| {
            let nearer = comparison.gain_in(|sample| Some(scorer.score(sample).excess));
            nearer.is_some_and(|nearer| nearer.centre < 0.0)
        };
        match measured {
            Ok((comparison, _)) if breaks_a_limit(&comparison) => Ok(None),
            Ok((comparison, changes_output)) => {
                Ok(Some(Aside { changes_output, ..comparison.aside(name, scorer) }))
            }
            Err(Stop::Rejected(..)) => Ok(None),
            Err(stop) => Err(stop),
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
        // The search has judged the instruction set, and the class must not get the credit for it.
        let keeps_to_the_answer = |&(knob, _): &(usize, i64)| {
            let name = &catalogue.knobs[knob].name;
            !names_a_processor(name) || answer.recipe.flags.iter().any(|it| names_a_processor(it))
        };
        let settings: Vec<_> = lever.settings.iter().copied().filter(keeps_to_the_answer).collect();
        variant.recipe.flags.extend(all_flags(&catalogue, &settings));
        Some(variant)
    }

    /// The answer's flags mean nothing to another compiler, so that gets its own best lever.
    fn with_compiler(&self, answer: &Variant, command: &str) -> Option<Variant> {
        let rig = self.bench.rig();
        let compiler = Compiler::detect(command, &rig.supervisor).ok()?;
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
