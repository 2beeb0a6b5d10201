CREATE TABLE batches (
    id              TEXT PRIMARY KEY,
    tenant          TEXT NOT NULL,
    end_user        TEXT,
    definition      TEXT NOT NULL, -- what was asked, which never changes
    status          TEXT NOT NULL,
    state           TEXT NOT NULL, -- its limits and counts; whoever changes one of its rows writes this too
    idempotency_key TEXT,
    request_hash    TEXT,
    updated_at      INTEGER NOT NULL
) STRICT;
CREATE INDEX batches_by_tenant ON batches (tenant, id);
CREATE UNIQUE INDEX batches_by_idempotency_key ON batches (tenant, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- A row becomes a task only when its turn comes. Its output stays in that task's journal.
CREATE TABLE batch_rows (
    batch_id    TEXT NOT NULL,
    position    INTEGER NOT NULL,
    input       TEXT NOT NULL,
    cells       TEXT NOT NULL,
    stage       TEXT NOT NULL DEFAULT 'queued', -- queued, started, completed, failed or cancelled
    attempts    INTEGER NOT NULL DEFAULT 0, -- with the position, it names the idempotency key of its task
    task_id     TEXT, -- the latest that ended, with the event and the usage at which it did
    seen_seq    INTEGER NOT NULL DEFAULT 0,
    tokens      INTEGER NOT NULL DEFAULT 0,
    cost_micros INTEGER NOT NULL DEFAULT 0,
    error       TEXT, -- why it could not become a task
    PRIMARY KEY (batch_id, position)
) STRICT;
CREATE INDEX batch_rows_by_stage ON batch_rows (batch_id, stage, position);

-- Set if it tells of something that has no journal. `task_id` then names that.
ALTER TABLE deliveries ADD COLUMN body TEXT;
