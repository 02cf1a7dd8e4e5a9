//! From the leaders to a conclusion. One worker confirms them, and one that fails gives way to another.

use super::pool::Pool;
use super::workers::{Happening, TICK};
use crate::error::Result;
use crate::evaluate::Evaluator;
use crate::front::{thinned, undominated};
use crate::history::History;
use crate::observer::{Observer, Progress};
use crate::plan::FRONT_SIZE;
use crate::recipe::Recipe;
use crate::record::{Aside, Conclusion, Track, TradeOff};
use crate::rejection::Rejection;
use crate::schedule::Schedule;
use crate::stages::Brief;
use crate::study::reporting_time;
use crate::worker::{Finalists, Reply, Request};

/// This many finalists are tried even if the budget is spent, so that a flag that fails the project's
/// tests does not cost the whole study.
const ASSURED_FINALISTS: usize = 3;

pub(super) fn conclude(
    schedule: &mut Schedule,
    pool: &mut Pool,
    brief: &Brief,
    observer: &dyn Observer,
) -> Result<Conclusion> {
    let front = if brief.setup.versus.is_some() { front(&schedule.history)? } else { Vec::new() };
    let (mut refuted, mut rejected, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut leaders =
        [schedule.history.finalist(Track::Plain)?, schedule.history.finalist(Track::Whole)?];
    let mut conclusion = loop {
        Track::BOTH
            .into_iter()
            .for_each(|it| schedule.history.appoint(it, leaders[it as usize].clone()));
        let appointed = leaders.map(|leader| leader.recipe);
        schedule.tidy(pool)?;
        leaders = Track::BOTH.map(|track| schedule.history.leader(track).clone());
        let [plain, whole] = leaders.clone().map(|leader| leader.recipe);
        let rounds = brief.rounds(schedule.history.leaders());
        let finalists = Finalists { plain, whole, front: front.clone(), rounds, time: None };
        let (recipe, rejection) = match confirm(finalists, schedule, pool, observer)? {
            Ok(conclusion) => break conclusion,
            Err(refutation) => refutation,
        };
        observer.note(&format!("A finalist {rejection}"));
        let has_time = pool.clock.left().is_none_or(|left| !left.is_zero());
        let goes_on = has_time || rejected.len() + 1 < ASSURED_FINALISTS;
        // Another launcher does not mend a build.
        let has_failed = |it: &Recipe| *it == recipe || it.for_the_build() == recipe;
        let failures =
            Track::BOTH.into_iter().filter(|it| has_failed(&leaders[*it as usize].recipe));
        for track in Vec::from_iter(failures) {
            for failed in [&leaders[track as usize].recipe, &appointed[track as usize]] {
                schedule.history.reject(failed, &rejection)?;
                refuted.extend((!refuted.contains(failed)).then(|| failed.clone()));
            }
            leaders[track as usize] = match track {
                _ if goes_on => schedule.history.fallback(track, &refuted)?,
                Track::Whole => leaders[Track::Plain as usize].clone(),
                Track::Plain => Default::default(),
            };
        }
        if !goes_on {
            notes = vec!["The budget ended before every finalist was tried.".into()];
        }
        rejected.push(rejection);
    };
    let is_plain = |recipe| schedule.history.leaders().admits(Track::Plain, recipe);
    if conclusion.whole.as_ref().is_some_and(|whole| is_plain(&whole.recipe)) {
        conclusion.proof = conclusion.whole.take();
    }
    strike_out_relatives(&mut conclusion, &refuted);
    conclusion.notes.extend(notes);
    conclusion.disproved.extend(refuted);
    Ok(Conclusion { rejected, ..conclusion })
}

/// Has one worker confirm the finalists, or name the one that fails. If it is lost, another is asked.
fn confirm(
    finalists: Finalists,
    schedule: &mut Schedule,
    pool: &mut Pool,
    observer: &dyn Observer,
) -> Result<Result<Conclusion, (Recipe, Rejection)>> {
    schedule.history.commit()?;
    let (mut asked, mut activity) = (None, String::from("building the answer from its export"));
    let (trials, speedup) =
        (schedule.history.searched(), schedule.history.leader(Track::Whole).score.speedup());
    loop {
        if let (None, Some(worker)) = (asked, pool.workers.ready().next()) {
            let time = pool.clock.left_before(reporting_time(trials));
            pool.workers.tell(worker, Request::Confirm(Finalists { time, ..finalists.clone() }));
            asked = Some(worker);
        }
        observer.progress(&Progress {
            trials,
            speedup,
            time_left: pool.clock.left(),
            ..Progress::at(&activity)
        });
        let happening = pool.receive(TICK)?;
        schedule.phases.charge(&activity, pool.spent());
        match happening {
            Some(Happening::Lost(worker)) if Some(worker) == asked => asked = None,
            Some(Happening::Reply(_, Reply::Activity(next))) => activity = next,
            Some(Happening::Reply(_, Reply::Concluded(conclusion))) => return Ok(Ok(*conclusion)),
            Some(Happening::Reply(_, Reply::Refuted { recipe, rejection })) => {
                return Ok(Err((recipe, rejection)));
            }
            _ => {}
        }
    }
}

/// The plain recipes to measure again for the trade-off front.
fn front(history: &History) -> Result<Vec<Recipe>> {
    let mut front = Vec::new();
    history.replay(|trial, _| {
        let is_plain = history.leaders().admits(Track::Plain, &trial.recipe);
        if let Some(score) = trial.measurement.standing.score().filter(|_| is_plain) {
            front.push((trial.recipe.clone(), score));
            front = undominated(std::mem::take(&mut front), |(_, it)| (it.total, it.versus));
        }
    })?;
    Ok(thinned(&front, FRONT_SIZE).into_iter().map(|(recipe, _)| recipe).collect())
}

/// Removes the levels and trade-offs that are likely to share the fault of a `refuted` finalist.
fn strike_out_relatives(conclusion: &mut Conclusion, refuted: &[Recipe]) {
    let words = |recipe: &Recipe| Vec::from_iter(recipe.to_string().split(' ').map(String::from));
    let refuted: Vec<_> = refuted.iter().map(words).collect();
    let proved = conclusion.proof.as_ref().map(|it| it.variant.settings()).unwrap_or_default();
    let is_suspect = |level: &mut Aside| {
        refuted.iter().flatten().any(|it| *it == level.name) && !proved.contains(&level.name)
    };
    for level in conclusion.levels.extract_if(.., is_suspect) {
        let note = format!("{} is not listed: a finalist with it was rejected.", level.name);
        conclusion.notes.push(note);
    }
    conclusion.front.retain(|TradeOff { settings, .. }| {
        *settings == proved || !refuted.iter().any(|it| it.iter().all(|one| settings.contains(one)))
    });
}
