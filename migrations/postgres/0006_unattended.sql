-- The tables of the SQLite migration of this name, which explains them.

CREATE TABLE schedules (
    tenant       TEXT NOT NULL,
    id           TEXT COLLATE "C" NOT NULL,
    source       TEXT NOT NULL,
    definition   TEXT NOT NULL,
    next_run_at  BIGINT,
    last_run_at  BIGINT,
    last_task_id TEXT,
    last_error   TEXT,
    created_at   BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX schedules_due ON schedules (next_run_at) WHERE next_run_at IS NOT NULL;

CREATE TABLE deliveries (
    task_id          TEXT COLLATE "C" NOT NULL,
    id               TEXT COLLATE "C" NOT NULL,
    tenant           TEXT NOT NULL,
    seq              BIGINT NOT NULL,
    type             TEXT NOT NULL,
    webhook          TEXT NOT NULL,
    status           TEXT NOT NULL DEFAULT 'pending',
    attempts         BIGINT NOT NULL DEFAULT 0,
    due_at           BIGINT,
    last_http_status BIGINT,
    last_error       TEXT,
    created_at       BIGINT NOT NULL,
    PRIMARY KEY (task_id, id)
);
CREATE INDEX deliveries_by_tenant ON deliveries (tenant, id);
CREATE INDEX deliveries_due ON deliveries (webhook, due_at) WHERE due_at IS NOT NULL;
