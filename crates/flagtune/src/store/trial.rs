//! Trials, and the questions that are asked of them.

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Params, Row, params};
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;

use super::steps::Steps;
use super::{Store, from_json, to_json};
use crate::error::Result;
use crate::recipe::Recipe;
use crate::record::{Measurement, Standing, Trial};
use crate::rejection::Rejection;

/// Reading in pages keeps memory flat, and lets a tuner write in between.
const PAGE: usize = 500;

impl Store {
    /// Adds a trial and the time spent up to it. They are on disk after the next [`Store::commit`].
    pub fn add(&self, campaign: i64, trial: &Trial) -> Result<()> {
        self.begin()?;
        self.sql(|db| {
            insert(db, &mut self.steps.borrow_mut(), (campaign, false), trial)?;
            let update = "UPDATE campaign SET spent = ? WHERE id = ?";
            db.prepare_cached(update)?.execute(params![trial.ended, campaign]).map(drop)
        })
    }

    /// Adds a trial of an earlier campaign, which has taken none of this one's time or trials.
    pub fn add_inherited(&self, campaign: i64, trial: &Trial) -> Result<()> {
        let trial = Trial { ended: 0.0, ..trial.clone() };
        self.begin()?;
        self.sql(|db| insert(db, &mut self.steps.borrow_mut(), (campaign, true), &trial))
    }

    fn begin(&self) -> Result<()> {
        self.sql(|db| if db.is_autocommit() { db.execute_batch("BEGIN") } else { Ok(()) })
    }

    /// Writes the trials that were added since the last commit, all or none.
    pub fn commit(&self) -> Result<()> {
        self.sql(|db| if db.is_autocommit() { Ok(()) } else { db.execute_batch("COMMIT") })
    }

    /// Rejects `recipe`, and every trial with its code, after all.
    pub fn reject(&self, campaign: i64, recipe: &Recipe, rejection: &Rejection) -> Result<()> {
        let mut codes = Vec::new();
        self.each_trial(campaign, |trial| {
            codes.extend(trial.measurement.key.filter(|_| trial.recipe == *recipe));
            Ok(())
        })?;
        let update = "UPDATE trial SET standing = ?, win = NULL
            WHERE campaign = ? AND code = ? AND purpose != 'baseline'";
        let standing = to_json(&Standing::Rejected(rejection.clone()));
        self.begin()?;
        for code in codes {
            self.sql(|db| db.execute(update, params![standing, campaign, to_json(&code)]))?;
        }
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
                self.read(row)
            })?;
            let is_full = page.len() == PAGE;
            page.into_iter().try_for_each(&mut visit)?;
            if !is_full {
                return Ok(());
            }
        }
    }

    /// The trials in order, but for the search's many losers.
    pub fn milestones(&self, campaign: i64) -> Result<Vec<Trial>> {
        let query = "SELECT * FROM trial WHERE campaign = ?
            AND (win NOT NULL OR purpose != 'search') ORDER BY id";
        self.rows(query, [campaign], |row| self.read(row))
    }

    /// How many of the search's trials were run for this very campaign.
    pub fn own_trial_count(&self, campaign: i64) -> Result<usize> {
        let query = "SELECT count(*) FROM trial
            WHERE campaign = ? AND purpose = 'search' AND NOT is_inherited";
        self.sql(|db| db.query_one(query, [campaign], |row| Ok(row.get::<_, i64>(0)? as usize)))
    }

    /// How many of the search's trials each worker ran.
    pub fn trials_by_worker(&self, campaign: i64) -> Result<Vec<(String, usize)>> {
        let query = "SELECT worker, count(*) FROM trial
            WHERE campaign = ? AND purpose = 'search' GROUP BY worker";
        self.rows(query, [campaign], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as usize)))
    }

    /// The first rejection of each cause, with how many of the moves and the search's trials share the cause.
    pub fn rejections(&self, campaign: i64) -> Result<Vec<(Rejection, usize)>> {
        let query = "SELECT standing -> '$.rejected' AS rejection, count(*) AS trials, min(id)
            FROM trial WHERE campaign = ? AND purpose IN ('move', 'search') AND rejection NOT NULL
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

    fn read(&self, row: &Row) -> rusqlite::Result<Trial> {
        let mut steps = self.steps.borrow_mut();
        Ok(Trial {
            purpose: from_name(row, "purpose")?,
            track: from_name(row, "track")?,
            technique: row.get("technique")?,
            worker: row.get("worker")?,
            ended: row.get("ended")?,
            recipe: steps.read(&self.connection, row, "recipe")?,
            parent: steps.read(&self.connection, row, "parent")?,
            measurement: Measurement {
                win: row.get("win")?,
                variant: from_json(row, "variant")?,
                ..read_measurement(row)?
            },
        })
    }
}

/// The columns of a measurement that every format has had.
pub(super) fn read_measurement(row: &Row) -> rusqlite::Result<Measurement> {
    Ok(Measurement {
        samples: from_json(row, "samples")?,
        features: from_json(row, "features")?,
        ..Measurement::new(from_json(row, "code")?, from_json(row, "standing")?)
    })
}

/// Reads a column that holds the bare name of an enum's variant.
pub(super) fn from_name<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    let name = StrDeserializer::<serde::de::value::Error>::new(row.get_ref(column)?.as_str()?);
    T::deserialize(name).map_err(|error| FromSqlError::Other(error.into()).into())
}

pub(super) fn insert(
    db: &Connection,
    steps: &mut Steps,
    (campaign, is_inherited): (i64, bool),
    trial: &Trial,
) -> rusqlite::Result<()> {
    let Measurement { key, standing, samples, features, win, variant } = &trial.measurement;
    let insert = "INSERT INTO trial VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let values = params![
        campaign,
        is_inherited,
        trial.purpose.name(),
        trial.track.name(),
        trial.technique,
        trial.worker,
        trial.ended,
        steps.write(db, &trial.recipe)?,
        steps.write(db, &trial.parent)?,
        key.as_ref().map(to_json),
        to_json(standing),
        to_json(samples),
        to_json(features),
        win,
        variant.as_ref().map(to_json),
    ];
    db.prepare_cached(insert)?.execute(values).map(drop)
}
