-- Each distinct step of any recipe. A recipe is a JSON list of these ids.
CREATE TABLE step (
    id INTEGER PRIMARY KEY,
    step TEXT NOT NULL
) STRICT;

-- The profile of each answer in the conclusion.
ALTER TABLE campaign ADD COLUMN profiles TEXT;

-- `migrate.rs` turns these into trials of recipes, and then drops the table.
DROP INDEX trial_by_campaign;
ALTER TABLE trial RENAME TO trial_of_point;

CREATE TABLE trial (
    id INTEGER PRIMARY KEY,
    campaign INTEGER NOT NULL REFERENCES campaign,
    is_inherited INTEGER NOT NULL, -- it was measured for an earlier campaign, and still holds
    purpose TEXT NOT NULL,
    track TEXT NOT NULL,
    technique TEXT NOT NULL,
    worker TEXT NOT NULL,
    ended REAL NOT NULL, -- seconds into the campaign
    recipe TEXT NOT NULL,
    parent TEXT NOT NULL, -- the leader that it set out to replace
    code TEXT, -- a hash of the linked code and the run commands
    standing TEXT NOT NULL,
    samples TEXT NOT NULL,
    features TEXT NOT NULL,
    win REAL, -- the margin of its score, if it passed its test
    variant TEXT
) STRICT;

CREATE INDEX trial_by_campaign ON trial (campaign);
