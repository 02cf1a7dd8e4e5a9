-- 0x666c6774 spells "flgt".
PRAGMA application_id = 1718380404;

-- The measurements of one program, set of options and machine. A change to any of them starts
-- another campaign, and the old one stays.
CREATE TABLE campaign (
    id INTEGER PRIMARY KEY,
    last_used INTEGER NOT NULL, -- the highest is the current campaign
    provenance TEXT NOT NULL,
    options TEXT NOT NULL,
    setup TEXT NOT NULL,
    budget REAL, -- seconds
    most_trials INTEGER,
    spent REAL NOT NULL DEFAULT 0,
    effort TEXT,
    conclusion TEXT
) STRICT;

CREATE TABLE trial (
    id INTEGER PRIMARY KEY,
    campaign INTEGER NOT NULL REFERENCES campaign,
    stage TEXT NOT NULL CHECK (stage IN ('baseline', 'search', 'shorten')),
    technique TEXT NOT NULL,
    worker TEXT NOT NULL,
    ended REAL NOT NULL, -- seconds into the campaign
    point TEXT NOT NULL, -- [[index of an axis in the setup, value], ...]
    code TEXT, -- a hash of the linked code and the run commands
    standing TEXT NOT NULL,
    samples TEXT NOT NULL,
    features TEXT NOT NULL,
    win TEXT -- set if it took the lead
) STRICT;

CREATE INDEX trial_by_campaign ON trial (campaign);
