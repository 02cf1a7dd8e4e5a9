//! Turns the tables' levers into settings of the knobs that remain.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::edits::Inclusion;
use super::table::{Move, Table};
use super::values::Survey;
use super::{Class, LeftOut, Lever, spelling};

pub(super) struct Levers<'a> {
    table: &'a Table,
    survey: &'a Survey<'a>,
    drafts: &'a [Draft],
    left_out: &'a [LeftOut],
    levers: Vec<Lever>,
    /// The knobs that some lever takes away from the baseline.
    moved: BTreeSet<usize>,
}

impl<'a> Levers<'a> {
    pub fn new(
        table: &'a Table,
        survey: &'a Survey,
        drafts: &'a [Draft],
        left_out: &'a [LeftOut],
    ) -> Self {
        Self { table, survey, drafts, left_out, levers: Vec::new(), moved: BTreeSet::new() }
    }

    /// Those of the allowed classes, then the goal's, with the user's own flags after its first.
    pub fn arrange(mut self, inclusions: &[Inclusion]) -> Vec<Lever> {
        let (table, request) = (self.table, self.survey.request);
        for lever in &table.levers.allowed {
            if lever.name.parse::<Class>().is_ok_and(|class| class.is_allowed_by(request.allow)) {
                let settings = self.settings(&spelling::parse(&lever.set));
                // Without a setting of its own class it would claim a gain that is not the class's.
                let is_risky = |(index, _): &(usize, i64)| self.drafts[*index].class != Class::Safe;
                if settings.iter().any(is_risky) {
                    self.push(Lever { name: lever.name.clone(), settings, late: false });
                }
            }
        }
        let moves = request.goal.choose(&table.levers.speed, &table.levers.size);
        self.add(moves[0]);
        let before = self.levers.len();
        self.add_unfused(moves[0]);
        // It rebuilds every file, so it waits until the end, or until the first has failed.
        let unfused = self.levers.split_off(before);
        for inclusion in inclusions {
            let settings = self.settings(&[inclusion.flags.join(" ")]);
            self.push(Lever { name: inclusion.text.clone(), settings, late: false });
        }
        for lever in &moves[1..] {
            self.add(lever);
        }
        let early = self.levers.iter().take_while(|lever| !lever.late).count();
        self.levers.splice(early..early, unfused);
        self.levers
    }

    fn add(&mut self, lever: &Move) {
        let flags = spelling::parse(&lever.set);
        let settings = self.settings(&flags);
        let is_left_out = |flag: &String| {
            self.left_out.iter().any(|left| spelling::key(&left.name) == spelling::key(flag))
                && !self.survey.baseline.has(flag)
                && self.table.entry(flag).is_some_and(|entry| entry.fits(self.survey.compiler))
        };
        // A name that promises a missing part gives way to the flags that are left.
        let name = if flags.iter().any(is_left_out) {
            let kept = flags.into_iter().filter(|flag| self.setting(flag).is_some());
            kept.collect::<Vec<_>>().join(" ")
        } else {
            lever.name.clone()
        };
        self.push(Lever { name, settings, late: lever.late });
    }

    /// Repeats a lever without fused multiply-add, in case the use of it gets the first rejected.
    fn add_unfused(&mut self, lever: &Move) {
        let Some(unfused) = self.survey.native.and_then(|native| native.unfused.as_ref()) else {
            return;
        };
        if self.survey.allows_rounding() {
            return;
        }
        let mut settings = self.settings(&spelling::parse(&lever.set));
        for (index, value) in &mut settings {
            let mut choices = (1..).zip(self.drafts[*index].choices());
            if let Some((unfused, _)) = choices.find(|(_, choice)| choice.flags == unfused.flags) {
                *value = unfused;
            }
        }
        self.push(Lever { name: format!("{}, without FMA", lever.name), settings, late: false });
    }

    fn settings(&self, flags: &[String]) -> Vec<(usize, i64)> {
        flags.iter().filter_map(|flag| self.setting(flag)).collect()
    }

    /// A return to the baseline's value counts only where an earlier lever may have left it.
    fn setting(&self, flag: &str) -> Option<(usize, i64)> {
        let index = self.drafts.iter().position(|draft| draft.is_set_by(flag))?;
        let draft = &self.drafts[index];
        let as_baseline = self.survey.baseline.has(flag).then(|| draft.default());
        let value = draft.value_of(flag).or(as_baseline)?;
        (value != draft.default() || self.moved.contains(&index)).then_some((index, value))
    }

    fn push(&mut self, lever: Lever) {
        let is_new = self.levers.iter().all(|known| known.settings != lever.settings);
        if is_new && !lever.settings.is_empty() {
            self.moved.extend(lever.settings.iter().map(|(index, _)| index));
            self.levers.push(lever);
        }
    }
}
