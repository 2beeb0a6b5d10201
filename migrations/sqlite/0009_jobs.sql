-- Background work that has no table of its own. A row goes when its work is done.
CREATE TABLE jobs (
    tenant   TEXT NOT NULL,
    kind     TEXT NOT NULL,
    subject  TEXT NOT NULL, -- for `embed`, the user
    argument TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at   INTEGER NOT NULL, -- of the next attempt; while one is under way, the end of its lease
    PRIMARY KEY (tenant, kind, subject)
) STRICT;
CREATE INDEX jobs_due ON jobs (kind, due_at);
