-- The agent as it was written, where that is known.
ALTER TABLE snapshots ADD COLUMN definition TEXT;

-- The version that a configured agent has been rolled back to, and any agent's latest rollout.
CREATE TABLE releases (
    tenant TEXT NOT NULL,
    agent  TEXT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (tenant, agent)
) STRICT;

-- The latest from each source. A label holds the verdict that they add up to.
CREATE TABLE feedback (
    task_id TEXT NOT NULL,
    source  TEXT NOT NULL,
    tenant  TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, source)
) STRICT;

-- Only a tenant that has searched its tasks has these. Each task up to `through` has been looked at.
CREATE TABLE index_cursors (
    tenant  TEXT PRIMARY KEY,
    through TEXT NOT NULL
) STRICT;

CREATE TABLE task_texts (
    number  INTEGER PRIMARY KEY, -- a hash of the task's id
    task_id TEXT NOT NULL,
    terms   TEXT NOT NULL -- with spaces between
) STRICT;
CREATE INDEX task_texts_by_task ON task_texts (task_id);

CREATE VIRTUAL TABLE task_index USING fts5 (
    terms, content = task_texts, content_rowid = number, tokenize = ascii, detail = none, columnsize = 0
);
INSERT INTO task_index (task_index, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER task_text_added AFTER INSERT ON task_texts BEGIN
    INSERT INTO task_index (rowid, terms) VALUES (new.number, new.terms);
END;
CREATE TRIGGER task_text_removed AFTER DELETE ON task_texts BEGIN
    INSERT INTO task_index (task_index, rowid, terms) VALUES ('delete', old.number, old.terms);
END;
