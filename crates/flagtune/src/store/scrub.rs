//! Takes secrets out of a study that an earlier release wrote.

use std::borrow::Cow;

use rusqlite::{Connection, params};

use crate::config::conceal_json;
use crate::secrets::hide_in_json;

type Hide = fn(&str) -> Cow<str>;

/// Each table and column that can hold a secret. The options come first, since the secrets in them
/// are then known in the others.
const COLUMNS: [(&str, &str, Hide); 7] = [
    ("campaign", "options", conceal_json),
    ("campaign", "setup", hide_in_json),
    ("campaign", "conclusion", hide_in_json),
    ("trial", "standing", hide_in_json),
    ("trial", "variant", hide_in_json),
    ("step", "step", hide_in_json),
    ("ordering", "state", hide_in_json),
];

pub(super) fn scrub(db: &Connection) -> rusqlite::Result<()> {
    let transaction = db.unchecked_transaction()?;
    let mut has_changed = false;
    for (table, column, hide) in COLUMNS {
        let mut query =
            db.prepare(&format!("SELECT rowid, {column} FROM {table} WHERE {column} NOT NULL"))?;
        let mut update = db.prepare(&format!("UPDATE {table} SET {column} = ? WHERE rowid = ?"))?;
        for row in query.query_map([], |row| <(i64, String)>::try_from(row))? {
            let (id, json) = row?;
            let hidden = hide(&json);
            if hidden != json {
                update.execute(params![hidden, id])?;
                has_changed = true;
            }
        }
    }
    transaction.commit()?;
    // The old text stays in the file's unused pages until it is rebuilt.
    if has_changed { db.execute_batch("VACUUM") } else { Ok(()) }
}
