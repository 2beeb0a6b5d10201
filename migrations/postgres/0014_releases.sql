-- The changes of the SQLite migration of this name, which explains them.

ALTER TABLE snapshots ADD COLUMN definition TEXT;

CREATE TABLE releases (
    tenant TEXT NOT NULL,
    agent  TEXT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (tenant, agent)
);

CREATE TABLE feedback (
    task_id TEXT COLLATE "C" NOT NULL,
    source  TEXT NOT NULL,
    tenant  TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, source)
);

CREATE TABLE index_cursors (
    tenant  TEXT PRIMARY KEY,
    through TEXT NOT NULL
);

CREATE TABLE task_texts (
    number  BIGINT PRIMARY KEY,
    task_id TEXT COLLATE "C" NOT NULL,
    terms   TEXT NOT NULL
);
CREATE INDEX task_texts_by_task ON task_texts (task_id);

CREATE INDEX task_index ON task_texts USING gin (string_to_array(terms, ' '));
