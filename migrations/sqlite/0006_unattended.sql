CREATE TABLE schedules (
    tenant       TEXT NOT NULL,
    id           TEXT NOT NULL,
    source       TEXT NOT NULL, -- config or api
    definition   TEXT NOT NULL,
    next_run_at  INTEGER,       -- its next tick, unless it is paused or has had its last
    last_run_at  INTEGER,
    last_task_id TEXT,
    last_error   TEXT,          -- why its latest tick made no task
    created_at   INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE INDEX schedules_due ON schedules (next_run_at) WHERE next_run_at IS NOT NULL;

-- Events that a webhook is to be told of. Each body is built from the journal when it is sent.
CREATE TABLE deliveries (
    task_id          TEXT NOT NULL,
    id               TEXT NOT NULL,
    tenant           TEXT NOT NULL,
    seq              INTEGER NOT NULL,
    type             TEXT NOT NULL,
    webhook          TEXT NOT NULL,
    status           TEXT NOT NULL DEFAULT 'pending',
    attempts         INTEGER NOT NULL DEFAULT 0,
    due_at           INTEGER, -- of the next attempt; while one is under way, the end of its lease
    last_http_status INTEGER,
    last_error       TEXT,
    created_at       INTEGER NOT NULL,
    PRIMARY KEY (task_id, id)
) STRICT;
CREATE INDEX deliveries_by_tenant ON deliveries (tenant, id);
CREATE INDEX deliveries_due ON deliveries (webhook, due_at) WHERE due_at IS NOT NULL;
