-- The credentials of a user, a task or the tenant, each encrypted.
CREATE TABLE secrets (
    tenant       TEXT NOT NULL,
    owner        TEXT NOT NULL, -- `user:NAME`, `task:ID`, or empty for the tenant
    name         TEXT NOT NULL,
    task_id      TEXT,          -- of an owner that is a task
    version      TEXT NOT NULL, -- new with each value
    key_id       TEXT NOT NULL,
    sealed       TEXT NOT NULL,
    given_at     INTEGER NOT NULL,
    expires_at   INTEGER,
    locked_until INTEGER NOT NULL DEFAULT 0, -- while a node refreshes it
    PRIMARY KEY (tenant, owner, name)
) STRICT;
CREATE INDEX secrets_by_task ON secrets (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX secrets_by_key ON secrets (key_id);

-- Each lets one end user talk to some agents.
CREATE TABLE user_tokens (
    hash       TEXT PRIMARY KEY,
    tenant     TEXT NOT NULL,
    end_user   TEXT NOT NULL,
    agents     TEXT NOT NULL,
    key_id     TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX user_tokens_by_user ON user_tokens (tenant, end_user);
CREATE INDEX user_tokens_by_expiry ON user_tokens (expires_at);

-- Searches that led to a successful call of the tool that they found.
CREATE TABLE tool_searches (
    tenant     TEXT NOT NULL,
    tool       TEXT NOT NULL,
    query      TEXT NOT NULL,
    task_id    TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (tenant, tool, query)
) STRICT;
CREATE INDEX tool_searches_by_task ON tool_searches (task_id);

-- Set on what an end user has uploaded with a token of their own.
ALTER TABLE files ADD COLUMN end_user TEXT;
CREATE INDEX files_by_user ON files (tenant, end_user) WHERE end_user IS NOT NULL;

CREATE INDEX usage_by_user ON usage (tenant, end_user, day);
