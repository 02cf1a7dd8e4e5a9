//! Trials, and the questions that are asked of them.

use flagtune_search::Point;
use rusqlite::{Params, Row, params};

use super::{Store, from_json, to_json};
use crate::error::Result;
use crate::lab::Rejection;
use crate::record::{Standing, Verdict, Win};

/// Reading in pages keeps memory flat, and lets a tuner write in between.
const PAGE: usize = 500;

/// Where a trial came from. Only the search's count towards `--trials`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Baseline,
    Search,
    Shorten,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Search => "search",
            Self::Shorten => "shorten",
        }
    }
}

pub(crate) struct Trial {
    pub stage: Stage,
    pub technique: String,
    pub worker: String,
    /// Seconds into the campaign.
    pub ended: f64,
    pub point: Point,
    pub verdict: Verdict,
}

impl Store {
    /// Adds a trial and the time spent up to it. They are on disk after the next [`Store::commit`].
    pub fn add(&self, campaign: i64, trial: &Trial) -> Result<()> {
        let Verdict { key, standing, samples, features, win } = &trial.verdict;
        self.sql(|db| {
            if db.is_autocommit() {
                db.execute_batch("BEGIN")?;
            }
            let insert = "INSERT INTO trial VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
            db.prepare_cached(insert)?.execute(params![
                campaign,
                trial.stage.name(),
                trial.technique,
                trial.worker,
                trial.ended,
                to_json(&trial.point),
                key.as_ref().map(to_json),
                to_json(standing),
                to_json(samples),
                to_json(features),
                win.as_ref().map(to_json),
            ])?;
            let update = "UPDATE campaign SET spent = ? WHERE id = ?";
            db.prepare_cached(update)?.execute(params![trial.ended, campaign]).map(drop)
        })
    }

    /// Writes the trials that were added since the last commit, all or none.
    pub fn commit(&self) -> Result<()> {
        self.sql(|db| if db.is_autocommit() { Ok(()) } else { db.execute_batch("COMMIT") })
    }

    /// Rejects `point`, and every trial with its code, after all.
    pub fn reject(&self, campaign: i64, point: &Point, rejection: &Rejection) -> Result<()> {
        let update = "UPDATE trial SET standing = ?3, win = NULL
            WHERE campaign = ?1 AND stage != 'baseline'
            AND (point = ?2 OR code IN (SELECT code FROM trial WHERE campaign = ?1 AND point = ?2))";
        let standing = to_json(&Standing::Rejected(rejection.clone()));
        self.sql(|db| db.execute(update, params![campaign, to_json(point), standing]))?;
        self.commit()
    }

    /// Visits the campaign's trials in the order that they finished.
    pub fn each_trial(
        &self,
        campaign: i64,
        mut visit: impl FnMut(Trial) -> Result<()>,
    ) -> Result<()> {
        let query = "SELECT * FROM trial WHERE campaign = ? AND id > ? ORDER BY id LIMIT ?";
        let mut last = 0;
        loop {
            let page = self.rows(query, [campaign, last, PAGE as i64], |row| {
                last = row.get("id")?;
                read(row)
            })?;
            let is_full = page.len() == PAGE;
            page.into_iter().try_for_each(&mut visit)?;
            if !is_full {
                return Ok(());
            }
        }
    }

    /// The latest change of leader; `None` while the baseline leads.
    pub fn latest_win(&self, campaign: i64) -> Result<Option<Win>> {
        let query =
            "SELECT win FROM trial WHERE campaign = ? AND win NOT NULL ORDER BY id DESC LIMIT 1";
        Ok(self.rows(query, [campaign], |row| from_json(row, "win"))?.pop())
    }

    /// Up to `count` points with distinct code, best first, each with its total score: the shortest
    /// point for each code.
    pub fn best_points(&self, campaign: i64, count: usize) -> Result<Vec<(Point, f64)>> {
        let query = "SELECT point, min(length(point)),
                standing ->> '$.measured.excess' AS excess, standing ->> '$.measured.total' AS total
            FROM trial WHERE campaign = ? AND excess NOT NULL
            GROUP BY code ORDER BY excess, total LIMIT ?";
        self.rows(query, params![campaign, count as i64], |row| {
            Ok((from_json(row, "point")?, row.get("total")?))
        })
    }

    /// How many trials the search has run.
    pub fn trial_count(&self, campaign: i64) -> Result<usize> {
        Ok(self.trials_by_worker(campaign)?.iter().map(|(_, trials)| trials).sum())
    }

    /// How many of the search's trials each worker ran.
    pub fn trials_by_worker(&self, campaign: i64) -> Result<Vec<(String, usize)>> {
        let query = "SELECT worker, count(*) FROM trial WHERE campaign = ? AND stage = 'search'
            GROUP BY worker";
        self.rows(query, [campaign], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as usize)))
    }

    /// The first rejection of each cause, with how many of the search's trials share the cause.
    pub fn rejections(&self, campaign: i64) -> Result<Vec<(Rejection, usize)>> {
        let query = "SELECT standing -> '$.rejected' AS rejection, count(*) AS trials, min(id)
            FROM trial WHERE campaign = ? AND stage = 'search' AND rejection NOT NULL
            GROUP BY rejection ->> '$.cause' ORDER BY trials DESC";
        self.rows(query, [campaign], |row| {
            Ok((from_json(row, "rejection")?, row.get::<_, i64>("trials")? as usize))
        })
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.sql(|db| db.prepare_cached(query)?.query_map(values, read)?.collect())
    }
}

fn read(row: &Row) -> rusqlite::Result<Trial> {
    Ok(Trial {
        stage: match row.get_ref("stage")?.as_str()? {
            "baseline" => Stage::Baseline,
            "search" => Stage::Search,
            _ => Stage::Shorten,
        },
        technique: row.get("technique")?,
        worker: row.get("worker")?,
        ended: row.get("ended")?,
        point: from_json(row, "point")?,
        verdict: Verdict {
            key: from_json(row, "code")?,
            standing: from_json(row, "standing")?,
            samples: from_json(row, "samples")?,
            features: from_json(row, "features")?,
            win: from_json(row, "win")?,
        },
    })
}
