//! Deciding whether a run of `tune` starts afresh, carries on, or has nothing left to do.

use std::time::Duration;

use crate::config::Config;
use crate::error::Result;
use crate::history::inherit;
use crate::observer::Observer;
use crate::plan::Costs;
use crate::provenance::{changes, describe_changes};
use crate::record::{Setup, Trial};
use crate::store::{Allowance, Campaign, Store};
use crate::units::{count, span};
use crate::worker::Survey;

/// The stored campaign that measured this same program on this same machine, or else a new one.
pub(super) fn select(store: &Store, config: &Config, survey: &Survey) -> Result<Campaign> {
    let options = config.options.clone();
    if let Some(found) = store.find(|it| changes(&it.provenance, &survey.provenance).is_empty())? {
        // Stored trials rebuilt those files, whatever today's samples say.
        let setup = Setup { hot_files: found.setup.hot_files, ..survey.setup.clone() };
        return Ok(Campaign { options, setup, ..found });
    }
    Ok(Campaign {
        id: 0,
        provenance: survey.provenance.clone(),
        options,
        setup: survey.setup.clone(),
        allowance: Allowance::default(),
        spent: Duration::ZERO,
        effort: None,
        conclusion: None,
    })
}

/// Saves the campaign. One with no trials yet gets the baseline's, and those of an earlier campaign
/// that still hold.
pub(super) fn begin(
    store: &Store,
    campaign: &mut Campaign,
    survey: &Survey,
    worker: &str,
    observer: &dyn Observer,
) -> Result<()> {
    let last = store.current()?.filter(|last| last.id != campaign.id);
    store.save(campaign)?;
    if !store.milestones(campaign.id)?.is_empty() {
        return Ok(());
    }
    store.add(campaign.id, &Trial::of_baseline(worker.into(), survey.baseline.clone()))?;
    let inherited = inherit(store, campaign, &survey.menu)?;
    if let Some(last) = last {
        let changed = describe_changes(changes(&last.provenance, &survey.provenance));
        let start = match inherited {
            0 => "Its measurements are kept, but this run starts afresh.".into(),
            _ => {
                format!(
                    "This run goes on from the measurements that still hold, of {}.",
                    count(inherited, "trial")
                )
            }
        };
        observer.note(&format!("Changed since the last run: {changed}. {start}"));
    }
    store.commit()
}

/// Gives the campaign the allowance that the user asks for, and says whether there is work to do.
pub(super) fn renew(
    campaign: &mut Campaign,
    config: &Config,
    costs: &Costs,
    trials: usize,
    observer: &dyn Observer,
) -> bool {
    let asked = Allowance {
        budget: config.options.budget.map(|span| span.0),
        trials: config.options.trials,
    };
    let usual = Allowance { budget: Some(costs.usual_budget()), trials: None };
    let is_set = |allowance: &Allowance| *allowance != Allowance::default();
    let allowance = [asked, campaign.allowance].into_iter().find(is_set).unwrap_or(usual);
    // The big moves are not counted, so "0 trials" would read as if they were lost.
    let searched = (trials > 0).then(|| format!("{} in ", count(trials, "trial")));
    let done = searched.unwrap_or_default() + &span(campaign.spent);

    if campaign.conclusion.as_ref().is_some_and(|conclusion| !conclusion.is_reopened) {
        let needed = campaign.spent + Duration::from_secs_f64(costs.full_build + costs.least());
        let has_room = allowance.budget.is_none_or(|budget| budget > needed)
            && allowance.trials.is_none_or(|most| most > trials);
        if allowance == campaign.allowance || !has_room {
            observer.note(&format!(
                "This study is finished, after {done}. Raise --budget or --trials to go on."
            ));
            return false;
        }
    }
    if campaign.id != 0 {
        observer.note(&format!("Resuming after {done}."));
    }
    campaign.allowance = allowance;
    // A proved answer stands until a new one does.
    campaign.conclusion.take_if(|conclusion| conclusion.best().is_none());
    campaign.conclusion.iter_mut().for_each(|conclusion| conclusion.is_reopened = true);
    true
}

/// Lowers the budget so that the study is confirmed before its job is ended. The stored budget is
/// then below the one asked for, so the same command carries on in a later job.
pub(super) fn end_within(campaign: &mut Campaign, time_left: Duration, observer: &dyn Observer) {
    let margin = (time_left / 8).min(Duration::from_secs(120));
    let most = campaign.spent + time_left - margin;
    if campaign.allowance.budget.is_none_or(|budget| budget > most) {
        observer
            .note(&format!("The job has {} left, so the study will end by then.", span(time_left)));
        campaign.allowance.budget = Some(most);
    }
}
