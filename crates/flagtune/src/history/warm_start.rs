//! What a new campaign takes from earlier ones.

use std::collections::HashMap;

use super::Leaders;
use crate::axes::Axes;
use crate::error::Result;
use crate::menu::Menu;
use crate::provenance::differs_only_in_space;
use crate::recipe::{Kind, Recipe};
use crate::record::{Purpose, Track, Trial};
use crate::rejection::Cause;
use crate::store::{Campaign, Store};

/// Copies into a `new` campaign the trials that still hold, from the latest one that measured the
/// same program with other things to choose from. Says how many there were.
pub(crate) fn inherit(store: &Store, new: &Campaign, menu: &Menu) -> Result<usize> {
    // A build under a class that is no longer allowed may have done what is now forbidden.
    let is_related = |old: &Campaign| {
        old.id != new.id
            && old.setup.compiler == new.setup.compiler
            && differs_only_in_space(&old.provenance, &new.provenance)
            && old.options.allow.iter().all(|class| new.options.allow.contains(class))
    };
    let Some(old) = store.find(is_related)? else { return Ok(0) };
    let mut offers = HashMap::new();
    for compiler in &menu.compilers {
        let command = compiler.command.as_deref();
        offers.insert(command, (compiler, Axes::of(&new.setup.axes, command)?));
    }
    let allows_more = new.options.allow.iter().any(|class| !old.options.allow.contains(class));
    let holds = |trial: &Trial| {
        let cause = trial.measurement.standing.rejection().map(|rejection| rejection.cause);
        let was_forbidden = matches!(cause, Some(Cause::Rounding | Cause::Dropped));
        let is_offered = offers.get(&trial.recipe.compiler()).is_some_and(|(compiler, axes)| {
            trial.recipe.steps().all(|step| menu.offers(compiler, axes, step))
        });
        is_offered && trial.purpose != Purpose::Baseline && !(was_forbidden && allows_more)
    };
    let mut count = 0;
    store.each_trial(old.id, |trial| {
        if holds(&trial) {
            count += 1;
            store.add_inherited(new.id, &trial)?;
        }
        Ok(())
    })?;
    Ok(count)
}

/// The answers of the campaign before this one, as far as they can still be tried; the best first.
pub(crate) fn earlier_answers(store: &Store, new: &Campaign, menu: &Menu) -> Result<Vec<Recipe>> {
    let has_the_same_aim = |old: &Campaign| {
        (old.setup.objective, old.setup.maximize) == (new.setup.objective, new.setup.maximize)
    };
    let Some(old) = store.find(|old| old.id != new.id && has_the_same_aim(old))? else {
        return Ok(Vec::new());
    };
    let mut leaders = Leaders::new(&old.options);
    for trial in store.milestones(old.id)? {
        leaders.learn(&trial);
    }
    let mut answers = Vec::new();
    for track in [Track::Whole, Track::Plain] {
        let proved = old.conclusion.as_ref().map(|it| it.of(track).map(|proof| &proof.recipe));
        let leader = &leaders.of(track).recipe;
        // A patch was proved for the sources as they were, so it must be found again.
        let Some(answer) = proved.unwrap_or(Some(leader)).map(|it| it.without(Kind::Loops)) else {
            continue;
        };
        let admitted = match menu.admit(&answer, &new.setup.axes)? {
            Some(admitted) if admitted == answer => Some(admitted),
            // The answer of an older format has its flags in one step, which no search could take.
            _ => menu.admit(&leader.without(Kind::Loops), &new.setup.axes)?,
        };
        answers.extend(admitted.filter(|recipe| !recipe.is_baseline()));
    }
    Ok(answers)
}
