//! The instruction set among a candidate's settings.

use flagtune_search::Point;
use flagtune_toolchain::{InstructionSet, Knob, Values};

use super::{Candidate, Meaning, TuningSpace, names_a_processor};

impl TuningSpace {
    /// The flags of the candidate's instruction set; `None` if it runs wherever the baseline does.
    pub fn instruction_set(&self, candidate: &Candidate) -> Option<Vec<String>> {
        let mut settings = candidate.point.settings().iter();
        let &(dimension, value) = settings.find(|it| self.is_instruction_set(it.0))?;
        let searched = self.knob(dimension)?.values.words(value as i64);
        let flags = candidate.instruction_set.clone().unwrap_or(searched);
        InstructionSet::needed_by(&flags).map(|_| flags)
    }

    /// The flag that schedules code for the processor that `chosen` names. `None` if that option may
    /// not be tuned, or `point` has already set it.
    pub fn tuning_for(&self, point: &Point, chosen: &[String]) -> Option<String> {
        let cpu = chosen.iter().find_map(|flag| flag.strip_prefix("-march="))?;
        let tuning = vec![format!("-mtune={cpu}")];
        let offers_it =
            |knob: &Knob| matches!(&knob.values, Values::Choice(all) if all.contains(&tuning));
        let is_set = point.settings().iter().filter_map(|it| self.knob(it.0)).any(offers_it);
        let is_offered = self.branch(point)?.catalogue.knobs.iter().any(offers_it);
        tuning.first().filter(|_| is_offered && !is_set).cloned()
    }

    pub(super) fn is_instruction_set(&self, dimension: usize) -> bool {
        self.knob(dimension).is_some_and(|knob| names_a_processor(&knob.name))
    }

    pub(super) fn knob(&self, dimension: usize) -> Option<&Knob> {
        match self.meanings[dimension] {
            Meaning::Knob { branch, knob } => Some(&self.branches[branch].catalogue.knobs[knob]),
            Meaning::Compiler | Meaning::Parameter(_) => None,
        }
    }
}
