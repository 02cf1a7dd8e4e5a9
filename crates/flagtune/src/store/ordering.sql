-- How far a campaign's search for an order of LLVM's passes has got.
-- Two readers may find a study of format 1 at the same moment.
CREATE TABLE IF NOT EXISTS ordering (
    campaign INTEGER PRIMARY KEY REFERENCES campaign,
    state TEXT NOT NULL
) STRICT;
