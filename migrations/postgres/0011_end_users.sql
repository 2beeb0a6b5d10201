-- The changes of the SQLite migration of this name, which explains them.

CREATE TABLE secrets (
    tenant       TEXT NOT NULL,
    owner        TEXT COLLATE "C" NOT NULL,
    name         TEXT NOT NULL,
    task_id      TEXT COLLATE "C",
    version      TEXT NOT NULL,
    key_id       TEXT NOT NULL,
    sealed       TEXT NOT NULL,
    given_at     BIGINT NOT NULL,
    expires_at   BIGINT,
    locked_until BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, owner, name)
);
CREATE INDEX secrets_by_task ON secrets (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX secrets_by_key ON secrets (key_id);

CREATE TABLE user_tokens (
    hash       TEXT PRIMARY KEY,
    tenant     TEXT NOT NULL,
    end_user   TEXT NOT NULL,
    agents     TEXT NOT NULL,
    key_id     TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX user_tokens_by_user ON user_tokens (tenant, end_user);
CREATE INDEX user_tokens_by_expiry ON user_tokens (expires_at);

CREATE TABLE tool_searches (
    tenant     TEXT NOT NULL,
    tool       TEXT NOT NULL,
    query      TEXT NOT NULL,
    task_id    TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, tool, query)
);
CREATE INDEX tool_searches_by_task ON tool_searches (task_id);

ALTER TABLE files ADD COLUMN end_user TEXT;
CREATE INDEX files_by_user ON files (tenant, end_user) WHERE end_user IS NOT NULL;

CREATE INDEX usage_by_user ON usage (tenant, end_user, day);

-- The models and tools that each node has, so that a task goes to one that has its own. SQLite has only one node.
CREATE TABLE nodes (
    id        TEXT PRIMARY KEY,
    inventory TEXT NOT NULL,
    loaded_at BIGINT NOT NULL, -- when it read its config
    seen_at   BIGINT NOT NULL
);
