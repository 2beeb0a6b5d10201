-- The changes of the SQLite migration of this name, which explains them.

CREATE TABLE jobs (
    tenant   TEXT NOT NULL,
    kind     TEXT NOT NULL,
    subject  TEXT NOT NULL,
    argument TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    due_at   BIGINT NOT NULL,
    PRIMARY KEY (tenant, kind, subject)
);
CREATE INDEX jobs_due ON jobs (kind, due_at);
