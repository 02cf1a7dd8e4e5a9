//! The values worth trying for an option, given the state that the baseline leaves it in.

use super::baseline::Baseline;
use super::draft::{Choice, Draft, Range, Shape};
use super::help::Listed;
use super::native::Native;
use super::table::Entry;
use super::{Class, Request, spelling};
use crate::{Compiler, Family};

/// A param is searched from its default divided by this, to its default multiplied by it.
const SPREAD: i64 = 10;

/// A param whose maximum is at most this, such as a percentage, is searched over all its values.
const NARROW: i64 = 100;

/// Tried for a param whose default stands for "none" or "automatic", and so gives no scale.
const WITHOUT_SCALE: [i64; 5] = [0, 1, 4, 16, 64];

const NO_CONTRACTION: &str = "-ffp-contract=off";

/// What is known once the compiler has described itself.
pub(super) struct Survey<'a> {
    pub request: &'a Request<'a>,
    pub compiler: &'a Compiler,
    pub baseline: &'a Baseline,
    pub native: Option<&'a Native>,
    /// The optimisation levels that are tried.
    pub levels: &'a [String],
}

impl Survey<'_> {
    pub fn draft(&self, entry: &Entry) -> Draft {
        let mut draft = Draft::new(entry, self.request.goal, self.shape(entry));
        if entry.is_instruction_set() && self.native_would_contract() && self.allows_rounding() {
            draft.class = Class::Rounding;
        }
        draft
    }

    pub fn allows_rounding(&self) -> bool {
        Class::Rounding.is_allowed_by(self.request.allow)
    }

    /// Whether the native instruction set, left to itself, would fuse what the baseline does not.
    fn native_would_contract(&self) -> bool {
        self.native.is_some_and(|native| native.unfused.is_some())
            && self.compiler.family != Family::Rustc
            && !self.baseline.says(NO_CONTRACTION)
    }

    fn shape(&self, entry: &Entry) -> Shape {
        if entry.is_level() {
            return Shape::Choices(self.other_levels(entry));
        }
        if entry.is_instruction_set() {
            return Shape::Choices(self.instruction_sets(&entry.name));
        }
        if !entry.choices.is_empty() {
            return Shape::Choices(self.spelled_out(entry));
        }
        if entry.values(self.compiler).next().is_some() {
            return Shape::Choices(self.valued(&entry.name, entry.values(self.compiler)));
        }
        match self.baseline.listed(&entry.name) {
            Some(listed) if listed.number().is_some() => self.param(listed, entry.range),
            _ => Shape::Choices(self.switch(entry)),
        }
    }

    /// A range around the default, or a few choices where that makes no sense.
    pub fn param(&self, listed: &Listed, given: Option<(i64, i64)>) -> Shape {
        let default = listed.number().unwrap_or(0);
        let (least, most) = listed.bounds.unwrap_or((0, i32::MAX.into()));
        if default <= 0 || most - least == 1 {
            let values =
                WITHOUT_SCALE.into_iter().chain([least + 1]).map(|n| n.max(least).min(most));
            return Shape::Choices(self.valued(&listed.name, values.map(|n| n.to_string())));
        }
        // Zero often means "no limit", so an open range stops short of it.
        let around = ((default / SPREAD).max(1), default.saturating_mul(SPREAD));
        let (low, high) = given.unwrap_or(if most <= NARROW { (least, most) } else { around });
        let (low, high) = (low.max(least).min(default), high.min(most).max(default));
        Shape::Range(Range { low, high, default, log: low > 0 && most > NARROW })
    }

    fn other_levels(&self, entry: &Entry) -> Vec<Choice> {
        let restated: Vec<_> = self.baseline.flags().filter(|f| entry.resets.matches(f)).collect();
        let levels = self.levels.iter().filter(|l| !self.baseline.says(l));
        let with_restated = |level| [level].into_iter().chain(restated.clone()).cloned().collect();
        levels.map(|level| Choice::new(level, with_restated(level))).collect()
    }

    /// This processor's instruction set, with and without fused multiply-add, the better bet first.
    fn instruction_sets(&self, option: &str) -> Vec<Choice> {
        let Some(native) = self.native else { return Vec::new() };
        let label = format!("{option}=native");
        let mut full = Choice::new(&label, native.flags.clone());
        let Some(unfused) = &native.unfused else { return vec![full] };
        let without = Choice::new(&label, unfused.flags.clone());
        let rounds = self.allows_rounding();
        if self.native_would_contract() && !rounds {
            let asks = |flag: &String| flag.starts_with("-ffp-contract=") && flag != NO_CONTRACTION;
            if self.baseline.flags().any(asks) {
                return vec![without];
            }
            full.flags.push(NO_CONTRACTION.into());
        }
        // Otherwise fused instructions would appear only where they get a candidate rejected.
        let has_use = rounds || unfused.loses_vectors || self.request.calls_fma;
        if has_use { vec![full, without] } else { vec![without, full] }
    }

    fn spelled_out(&self, entry: &Entry) -> Vec<Choice> {
        let choices = entry.choices.iter().map(|text| {
            let mut spellings = text.split('|').map(spelling::parse);
            let flags = spellings.next().unwrap_or_default();
            let label = flags.iter().find(|flag| **flag == entry.name).unwrap_or(&flags[0]).clone();
            Choice { label, flags, fallbacks: spellings.collect() }
        });
        choices.filter(|choice| !choice.flags.iter().all(|flag| self.baseline.says(flag))).collect()
    }

    fn valued(&self, name: &str, values: impl Iterator<Item = String>) -> Vec<Choice> {
        let mut choices: Vec<Choice> = Vec::new();
        for value in values {
            let resolved =
                if value == "native" { self.native.map(|n| &n.cpu) } else { Some(&value) };
            let Some(flag) = resolved.map(|value| format!("{name}={value}")) else { continue };
            if !self.baseline.has(&flag) && !choices.iter().any(|choice| choice.flags[0] == flag) {
                choices.push(Choice::new(&format!("{name}={value}"), vec![flag]));
            }
        }
        choices
    }

    /// A safe option whose state is known is offered in whichever polarities would change it.
    /// Any other is offered only as the table spells it.
    fn switch(&self, entry: &Entry) -> Vec<Choice> {
        let on = entry.name.clone();
        let is_known = self.baseline.listed(&on).is_some() || !entry.on_at.is_empty();
        let flips = is_known && entry.class == Class::Safe && !spelling::is_negative(&on);
        let off = spelling::opposite(&on).filter(|_| flips);
        let mut levels = self.baseline.levels().chain(self.levels.iter().map(String::as_str));
        let is_on_at = |level: &str| entry.on_at.iter().any(|at| at == level);
        let by_default = !entry.on_at.is_empty() && levels.all(is_on_at);
        let on = Some(on).filter(|_| !by_default);
        on.into_iter().chain(off).filter(|flag| !self.baseline.has(flag)).map(Choice::of).collect()
    }
}
