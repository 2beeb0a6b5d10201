-- Times are epoch milliseconds, and JSON is text.

-- Each version of an agent that a task has pinned.
CREATE TABLE snapshots (
    tenant     TEXT NOT NULL,
    version    TEXT NOT NULL,
    agent      TEXT, -- NULL if it was derived from one, for some tasks alone
    body       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (tenant, version)
) STRICT;
CREATE INDEX snapshots_by_agent ON snapshots (tenant, agent, created_at);

-- A projection of the journal, and the place where ownership is decided.
CREATE TABLE tasks (
    id              TEXT PRIMARY KEY,
    tenant          TEXT NOT NULL,
    agent           TEXT NOT NULL,
    lane            TEXT GENERATED ALWAYS AS (tenant || '/' || agent) VIRTUAL,
    status          TEXT NOT NULL,
    tally           TEXT NOT NULL,
    created_at      INTEGER NOT NULL,
    updated_at      INTEGER NOT NULL,
    seq             INTEGER NOT NULL DEFAULT 1, -- of the latest event
    epoch           INTEGER NOT NULL DEFAULT 1, -- rises with each claim
    mail            INTEGER NOT NULL DEFAULT 0, -- letters ever posted
    due_at          INTEGER,                    -- from when a worker may claim it
    idempotency_key TEXT,
    request_hash    TEXT,
    parent_id       TEXT,
    thread_id       TEXT,
    turn            INTEGER,                    -- its place in that thread
    first_turn      INTEGER                     -- the oldest turn in view after its last compaction
) STRICT;
CREATE INDEX tasks_by_tenant ON tasks (tenant, id);
CREATE INDEX tasks_by_lane ON tasks (lane, id);
CREATE INDEX tasks_by_status ON tasks (status, tenant, id) WHERE status <> 'completed';
CREATE INDEX tasks_due ON tasks (lane, due_at) WHERE due_at IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_idempotency_key ON tasks (tenant, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_thread ON tasks (tenant, thread_id, turn) WHERE thread_id IS NOT NULL;
CREATE INDEX tasks_unfinished_by_thread ON tasks (tenant, thread_id, turn)
WHERE thread_id IS NOT NULL AND status IN ('queued', 'running', 'waiting');

-- A projection of its tasks. Whoever adds or ends one of them writes this row, and so holds its lock.
CREATE TABLE threads (
    tenant     TEXT NOT NULL,
    id         TEXT NOT NULL,
    end_user   TEXT,
    turns      INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE INDEX threads_by_time ON threads (tenant, updated_at, id);
CREATE INDEX threads_by_user ON threads (tenant, end_user, updated_at, id);

CREATE TABLE events (
    task_id TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    tenant  TEXT NOT NULL,
    at      INTEGER NOT NULL,
    format  INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, seq)
) STRICT;

-- Letters that the task's owner has not journalled yet.
CREATE TABLE inbox (
    task_id TEXT NOT NULL,
    number  INTEGER NOT NULL,
    tenant  TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, number)
) STRICT;

-- Actions that can still be decided. Whoever deletes the row has decided.
CREATE TABLE actions (
    task_id    TEXT NOT NULL,
    id         TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    type       TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    child_id   TEXT, -- set on the copy that each ancestor of its task shows
    body       TEXT NOT NULL,
    PRIMARY KEY (task_id, id)
) STRICT;
CREATE INDEX actions_by_tenant ON actions (tenant, id);

-- Each task's metadata, for filtering, and the keys of the messages that have steered it.
CREATE TABLE labels (
    tenant  TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    task_id TEXT NOT NULL,
    PRIMARY KEY (task_id, name)
) STRICT;
CREATE INDEX labels_by_value ON labels (tenant, name, value, task_id);

-- The views are for people. The server never reads them.

CREATE VIEW messages AS
SELECT tenant, task_id, seq, at,
       CASE body ->> 'type'
           WHEN 'model.completed' THEN 'assistant'
           WHEN 'tool.completed' THEN 'tool'
           ELSE 'user'
       END AS role,
       coalesce(body ->> 'input', body ->> 'content', body ->> 'envelope', body ->> 'notice') AS content,
       body ->> 'tool_calls' AS tool_calls,
       body ->> 'call_id' AS call_id
FROM events
WHERE body ->> 'type' IN ('task.created', 'model.completed', 'tool.completed', 'guard.triggered', 'message.added',
                          'memory.recalled', 'context.compacted');

CREATE VIEW tool_calls AS
SELECT asked.tenant, asked.task_id, asked.at,
       asked.body ->> 'step' AS step,
       call.value ->> 'id' AS call_id,
       call.value ->> 'name' AS tool,
       call.value ->> 'arguments' AS arguments,
       done.body ->> '$.envelope.status' AS status,
       done.body ->> '$.envelope.result' AS result,
       done.body ->> '$.envelope.error.message' AS error,
       done.body ->> 'duration_ms' AS duration_ms
FROM events asked
JOIN json_each(asked.body, '$.tool_calls') call
LEFT JOIN events done ON done.task_id = asked.task_id AND done.body ->> 'type' = 'tool.completed'
                     AND done.body ->> 'call_id' = call.value ->> 'id'
WHERE asked.body ->> 'type' = 'model.completed';

CREATE VIEW step_logs AS
SELECT reply.tenant, reply.task_id, reply.at,
       reply.body ->> 'step' AS step,
       reply.body ->> 'model' AS model,
       (SELECT request.body ->> 'input_messages_count' FROM events request
        WHERE request.task_id = reply.task_id AND request.seq < reply.seq AND request.body ->> 'type' = 'model.started'
        ORDER BY request.seq DESC LIMIT 1) AS input_messages_count,
       reply.body ->> '$.usage.prompt_tokens' AS prompt_tokens,
       reply.body ->> '$.usage.completion_tokens' AS completion_tokens,
       reply.body ->> '$.usage.cached_tokens' AS cached_tokens,
       reply.body ->> '$.usage.cost_micros' AS cost_micros,
       reply.body ->> 'duration_ms' AS duration_ms,
       reply.body ->> 'thinking' AS thinking,
       reply.body ->> 'content' AS content,
       reply.body ->> 'tool_calls' AS tool_calls
FROM events reply
WHERE reply.body ->> 'type' = 'model.completed';
