-- The changes of the SQLite migration of this name, which explains them.

CREATE TABLE audit_entries (
    id      TEXT COLLATE "C" PRIMARY KEY,
    tenant  TEXT NOT NULL,
    action  TEXT NOT NULL,
    subject TEXT NOT NULL,
    key_id  TEXT,
    body    TEXT NOT NULL
);
CREATE INDEX audit_entries_by_tenant ON audit_entries (tenant, id);
CREATE INDEX audit_entries_by_action ON audit_entries (tenant, action, id);
CREATE INDEX audit_entries_by_subject ON audit_entries (tenant, subject, id);

CREATE TABLE push_configs (
    task_id     TEXT COLLATE "C" NOT NULL,
    id          TEXT COLLATE "C" NOT NULL,
    tenant      TEXT NOT NULL,
    webhook     TEXT NOT NULL,
    url         TEXT NOT NULL,
    scheme      TEXT,
    credentials TEXT,
    key_id      TEXT,
    PRIMARY KEY (task_id, id)
);
CREATE INDEX push_configs_by_key ON push_configs (key_id) WHERE key_id IS NOT NULL;

ALTER TABLE deliveries ADD COLUMN push_id TEXT;
