//! Campaigns: the sets of measurements that may be compared with each other.

use std::collections::BTreeMap;
use std::time::Duration;

use rusqlite::{Row, params};

use super::{Store, from_json, to_json};
use crate::config::{Options, conceal};
use crate::error::Result;
use crate::record::{Conclusion, Effort, Proof, Setup};

/// How far a campaign may go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Allowance {
    pub budget: Option<Duration>,
    pub trials: Option<usize>,
}

pub(crate) struct Campaign {
    /// 0 until it is saved.
    pub id: i64,
    pub provenance: BTreeMap<String, String>,
    pub options: Options,
    pub setup: Setup,
    pub allowance: Allowance,
    pub spent: Duration,
    pub effort: Option<Effort>,
    /// `None` while it is unfinished.
    pub conclusion: Option<Conclusion>,
}

impl Store {
    /// The campaign that was tuned last, if any.
    pub fn current(&self) -> Result<Option<Campaign>> {
        self.find(|_| true)
    }

    /// The most recently tuned campaign that is wanted.
    pub fn find(&self, is_wanted: impl Fn(&Campaign) -> bool) -> Result<Option<Campaign>> {
        self.sql(|db| {
            let mut statement = db.prepare("SELECT * FROM campaign ORDER BY last_used DESC")?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let campaign = read(row)?;
                if is_wanted(&campaign) {
                    return Ok(Some(campaign));
                }
            }
            Ok(None)
        })
    }

    /// The time that the campaign had taken when its last trial or order of passes was kept.
    pub fn spent(&self, campaign: i64) -> Result<Duration> {
        let query = "SELECT spent FROM campaign WHERE id = ?";
        self.sql(|db| db.query_one(query, [campaign], |row| row.get(0))).map(duration)
    }

    /// Saves the campaign, and makes it the current one. The caller holds the study's lock.
    pub fn save(&self, campaign: &mut Campaign) -> Result<()> {
        if let Some(original) = self.original() {
            // A study that cannot be written gives another copy, which refuses.
            return original?.save_here(campaign);
        }
        self.save_here(campaign)
    }

    fn save_here(&self, campaign: &mut Campaign) -> Result<()> {
        let upsert = "
            INSERT INTO campaign VALUES (nullif(?1, 0),
                (SELECT coalesce(max(last_used), 0) + 1 FROM campaign), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
            ON CONFLICT (id) DO UPDATE SET
                (last_used, options, setup, budget, most_trials, spent, effort, conclusion, profiles)
                = (excluded.last_used, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)";
        // Hiding secrets could spoil a profile, which holds only names and counts, so it is kept apart.
        let mut conclusion = campaign.conclusion.clone();
        let profiles: Vec<_> = proofs(&mut conclusion).map(|proof| proof.profile.take()).collect();
        let values = params![
            campaign.id,
            serde_json::json!(campaign.provenance).to_string(),
            conceal(&campaign.options),
            to_json(&campaign.setup),
            campaign.allowance.budget.map(|budget| budget.as_secs_f64()),
            campaign.allowance.trials.map(|trials| trials as i64),
            campaign.spent.as_secs_f64(),
            campaign.effort.as_ref().map(to_json),
            conclusion.as_ref().map(to_json),
            serde_json::json!(profiles).to_string(),
        ];
        self.sql(|db| db.execute(upsert, values))?;
        if campaign.id == 0 {
            campaign.id = self.connection.last_insert_rowid();
        }
        self.commit()
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn proofs(conclusion: &mut Option<Conclusion>) -> impl Iterator<Item = &mut Proof> {
    conclusion.iter_mut().flat_map(|it| it.proof.iter_mut().chain(&mut it.whole))
}

fn read(row: &Row) -> rusqlite::Result<Campaign> {
    let mut conclusion = from_json(row, "conclusion")?;
    let profiles: Option<Vec<_>> = from_json(row, "profiles")?;
    proofs(&mut conclusion)
        .zip(profiles.unwrap_or_default())
        .for_each(|(it, own)| it.profile = own);
    Ok(Campaign {
        id: row.get("id")?,
        provenance: from_json(row, "provenance")?,
        options: from_json(row, "options")?,
        setup: from_json(row, "setup")?,
        allowance: Allowance {
            budget: row.get::<_, Option<f64>>("budget")?.map(duration),
            trials: row.get::<_, Option<i64>>("most_trials")?.map(|trials| trials as usize),
        },
        spent: duration(row.get("spent")?),
        effort: from_json(row, "effort")?,
        conclusion,
    })
}
