//! Recipes as the store has them. Most of a recipe's steps are in thousands of others, so each step is
//! written once, and a recipe is a list of their ids.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::{Connection, Row};

use super::{from_json, to_json};
use crate::recipe::{Recipe, Step};

/// The steps that have been read or written so far.
#[derive(Default)]
pub(super) struct Steps {
    by_id: HashMap<i64, Arc<Step>>,
    ids: HashMap<Arc<Step>, i64>,
}

impl Steps {
    /// Stores the steps that are new, and gives the text that stands for the recipe.
    pub fn write(&mut self, db: &Connection, recipe: &Recipe) -> rusqlite::Result<String> {
        let ids = recipe.steps().map(|step| match self.ids.get(step) {
            Some(id) => Ok(*id),
            None => {
                let id = db
                    .prepare_cached("INSERT INTO step VALUES (NULL, ?)")?
                    .insert([to_json(step)])?;
                self.remember(id, step.clone());
                Ok(id)
            }
        });
        Ok(serde_json::json!(ids.collect::<rusqlite::Result<Vec<_>>>()?).to_string())
    }

    pub fn read(&mut self, db: &Connection, row: &Row, column: &str) -> rusqlite::Result<Recipe> {
        let steps = from_json::<Vec<i64>>(row, column)?.into_iter().map(|id| {
            if let Some(step) = self.by_id.get(&id) {
                return Ok(Arc::clone(step));
            }
            let mut query = db.prepare_cached("SELECT step FROM step WHERE id = ?")?;
            Ok(self.remember(id, query.query_one([id], |row| from_json(row, "step"))?))
        });
        steps.collect()
    }

    fn remember(&mut self, id: i64, step: Step) -> Arc<Step> {
        let step = Arc::new(step);
        self.by_id.insert(id, Arc::clone(&step));
        self.ids.insert(Arc::clone(&step), id);
        step
    }
}
