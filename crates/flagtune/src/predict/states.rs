//! A model's states in the terms of one program's catalogue.
//!
//! A flag reaches a prediction only as a setting of the catalogue, so `--allow`, `--portable`,
//! `--exclude` and the baseline's own flags limit it just as they limit the search.

use std::collections::BTreeMap;

use flagtune_pipeline::Edit;
use flagtune_predict::{State, Tree};
use flagtune_toolchain::{Catalogue, Class, Flags};

use crate::lab::{Attempt, Cause, Lab, Rejection, Stop};
use crate::space::{Branch, PassChoice};
use crate::variant::Variant;

/// The value of each knob that differs from the baseline's.
pub(crate) type Settings = BTreeMap<usize, i64>;

/// The classes whose levers nearly always pay, and so are pulled as soon as they are allowed.
const FREE_CLASSES: [Class; 3] = [Class::Rounding, Class::FastMath, Class::FiniteMath];

pub(crate) struct ModelStates<'a> {
    pub tree: &'a Tree,
    catalogue: &'a Catalogue,
    /// By state.
    settings: Vec<Settings>,
    /// Whether each state is a fork, or else changes something that may be changed here.
    pub open: Vec<bool>,
}

impl<'a> ModelStates<'a> {
    pub fn new(tree: &'a Tree, branch: &'a Branch) -> Self {
        let catalogue = &branch.catalogue;
        let settings = tree.states().map(|state| {
            let steps = tree.path(state).into_iter();
            let flags: Vec<&str> = steps.map(|step| tree.action(step).flags.as_str()).collect();
            catalogue.settings(&catalogue.beyond_baseline(&flags.join(" ")))
        });
        let (settings, forks): (Vec<Settings>, _) = (settings.collect(), tree.forks());
        let may_edit = |text: &String| match &branch.passes {
            Some(PassChoice::Tuned { repertoire, .. }) => {
                text.parse().is_ok_and(|edit| repertoire.allows(&edit))
            }
            _ => false,
        };
        let is_step = |state: State| {
            let edits = &tree.action(state).passes;
            if !edits.is_empty() {
                return edits.iter().all(may_edit);
            }
            // A baseline that has its instruction set, or must keep it, goes on from that fork.
            forks.contains(&state)
                || tree.parent(state).is_none_or(|parent| settings[state] != settings[parent])
        };
        let open = tree.states().map(|state| tree.path(state).into_iter().all(is_step)).collect();
        Self { tree, catalogue, settings, open }
    }

    /// Adds to every state the floating-point liberties that the user allows.
    pub fn with_allowed_classes(mut self) -> Self {
        let is_free = |name: &str| name.parse().is_ok_and(|class| FREE_CLASSES.contains(&class));
        for lever in self.catalogue.levers.iter().filter(|lever| is_free(&lever.name)) {
            self.settings.iter_mut().for_each(|own| own.extend(lever.settings.iter().copied()));
        }
        self
    }

    pub fn settings(&self, state: State) -> &Settings {
        &self.settings[state]
    }

    /// The flags to put after the baseline's.
    pub fn flags(&self, state: State) -> Vec<String> {
        self.spell(&self.settings[state])
    }

    /// The names of the actions that lead to a state, without those that change nothing here.
    pub fn steps(&self, state: State) -> Vec<String> {
        let steps = self.tree.path(state).into_iter().filter_map(|step| {
            let (before, action) = (self.tree.parent(step)?, self.tree.action(step));
            let is_taken =
                self.settings[step] != self.settings[before] || !action.passes.is_empty();
            is_taken.then(|| action.name.clone())
        });
        steps.collect()
    }

    pub fn has_passes(&self, state: State) -> bool {
        self.passes(state).next().is_some()
    }

    /// Whether two files can be in these states at once.
    pub fn agree_on_the_program(&self, one: State, other: State) -> bool {
        let shared = |state: State| {
            self.settings[state]
                .iter()
                .filter(|(knob, _)| self.catalogue.knobs[**knob].whole_program)
        };
        shared(one).eq(shared(other))
    }

    /// The variant that puts each of `files` in its state. The settings that they share with
    /// `lead` go on every file.
    pub fn variant(
        &self,
        lab: &Lab,
        lead: State,
        files: &BTreeMap<String, State>,
    ) -> Attempt<Variant> {
        let mut shared = self.settings[lead].clone();
        for &state in files.values() {
            shared.retain(|knob, value| self.settings[state].get(knob) == Some(value));
        }
        let mut variant = lab.baseline.variant.clone();
        variant.delta.flags.extend(self.spell(&shared));
        for (file, &state) in files {
            let mut own = self.settings[state].clone();
            own.retain(|knob, _| !shared.contains_key(knob));
            variant.delta.files.extend((!own.is_empty()).then(|| (file.clone(), self.spell(&own))));
        }
        self.order_passes(lab, variant, files)
    }

    /// The variant that puts `files` in one state, and leaves the others as they are where it can.
    pub fn variant_within(&self, lab: &Lab, state: State, files: &[String]) -> Attempt<Variant> {
        let settings: Vec<_> = self.settings[state].clone().into_iter().collect();
        let Flags { program, unit } = self.catalogue.flags(&settings);
        let mut variant = lab.baseline.variant.clone();
        variant.delta.flags.extend(program);
        variant.delta.files.extend(files.iter().map(|file| (file.clone(), unit.clone())));
        self.order_passes(lab, variant, &files.iter().map(|file| (file.clone(), state)).collect())
    }

    fn order_passes(
        &self,
        lab: &Lab,
        mut variant: Variant,
        files: &BTreeMap<String, State>,
    ) -> Attempt<Variant> {
        for (file, &state) in files.iter().filter(|(_, state)| self.has_passes(**state)) {
            let edits: Result<Vec<Edit>, _> = self.passes(state).map(|text| text.parse()).collect();
            let edits =
                edits.map_err(|error| Stop::Rejected(Rejection::new(Cause::Build, error), None))?;
            let passes = lab.orderable(&variant, file)?.passes(&edits);
            variant.delta.passes.insert(file.clone(), passes);
        }
        Ok(variant)
    }

    fn passes(&self, state: State) -> impl Iterator<Item = &String> {
        self.tree.path(state).into_iter().flat_map(|step| &self.tree.action(step).passes)
    }

    fn spell(&self, settings: &Settings) -> Vec<String> {
        let settings: Vec<_> = settings.clone().into_iter().collect();
        let Flags { program, unit } = self.catalogue.flags(&settings);
        [program, unit].concat()
    }
}
