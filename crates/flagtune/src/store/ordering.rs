//! The state of the search for an order of passes.

use rusqlite::{OptionalExtension, params};

use super::{Store, from_json, to_json};
use crate::error::Result;
use crate::record::Ordering;

impl Store {
    pub fn ordering(&self, campaign: i64) -> Result<Option<Ordering>> {
        let query = "SELECT state FROM ordering WHERE campaign = ?";
        self.sql(|db| db.query_one(query, [campaign], |row| from_json(row, "state")).optional())
    }

    /// Keeps the state and the time spent up to it, both or neither.
    pub fn save_ordering(&self, campaign: i64, ordering: &Ordering, spent: f64) -> Result<()> {
        self.commit()?;
        self.sql(|db| {
            let transaction = db.unchecked_transaction()?;
            db.execute(
                "REPLACE INTO ordering VALUES (?, ?)",
                params![campaign, to_json(ordering)],
            )?;
            let update = "UPDATE campaign SET spent = ? WHERE id = ?";
            db.execute(update, params![spent, campaign])?;
            transaction.commit()
        })
    }
}
