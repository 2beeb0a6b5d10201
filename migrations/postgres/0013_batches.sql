-- The changes of the SQLite migration of this name, which explains them.

CREATE TABLE batches (
    id              TEXT COLLATE "C" PRIMARY KEY,
    tenant          TEXT NOT NULL,
    end_user        TEXT,
    definition      TEXT NOT NULL,
    status          TEXT NOT NULL,
    state           TEXT NOT NULL,
    idempotency_key TEXT,
    request_hash    TEXT,
    updated_at      BIGINT NOT NULL
);
CREATE INDEX batches_by_tenant ON batches (tenant, id);
CREATE UNIQUE INDEX batches_by_idempotency_key ON batches (tenant, idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE batch_rows (
    batch_id    TEXT COLLATE "C" NOT NULL,
    position    BIGINT NOT NULL,
    input       TEXT NOT NULL,
    cells       TEXT NOT NULL,
    stage       TEXT NOT NULL DEFAULT 'queued',
    attempts    BIGINT NOT NULL DEFAULT 0,
    task_id     TEXT COLLATE "C",
    seen_seq    BIGINT NOT NULL DEFAULT 0,
    tokens      BIGINT NOT NULL DEFAULT 0,
    cost_micros BIGINT NOT NULL DEFAULT 0,
    error       TEXT,
    PRIMARY KEY (batch_id, position)
);
CREATE INDEX batch_rows_by_stage ON batch_rows (batch_id, stage, position);

ALTER TABLE deliveries ADD COLUMN body TEXT;
