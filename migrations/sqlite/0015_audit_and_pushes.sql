-- Who changed what. A row is written before its change, so none goes unrecorded.
CREATE TABLE audit_entries (
    id      TEXT PRIMARY KEY,
    tenant  TEXT NOT NULL,
    action  TEXT NOT NULL,
    subject TEXT NOT NULL,
    key_id  TEXT,
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX audit_entries_by_tenant ON audit_entries (tenant, id);
CREATE INDEX audit_entries_by_action ON audit_entries (tenant, action, id);
CREATE INDEX audit_entries_by_subject ON audit_entries (tenant, subject, id);

-- Where an A2A caller wants to hear of a task.
CREATE TABLE push_configs (
    task_id     TEXT NOT NULL,
    id          TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    webhook     TEXT NOT NULL, -- the one in the config that allows its URL, and sends to it
    url         TEXT NOT NULL,
    scheme      TEXT,
    credentials TEXT,          -- encrypted
    key_id      TEXT,
    PRIMARY KEY (task_id, id)
) STRICT;
CREATE INDEX push_configs_by_key ON push_configs (key_id) WHERE key_id IS NOT NULL;

ALTER TABLE deliveries ADD COLUMN push_id TEXT;
