-- The tables of the SQLite migration of this name, which explains them. Times are epoch milliseconds.
-- JSON is text, because jsonb would reorder keys. Whatever is sorted by compares as bytes, as in SQLite.

CREATE TABLE snapshots (
    tenant     TEXT NOT NULL,
    version    TEXT NOT NULL,
    agent      TEXT,
    body       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, version)
);
CREATE INDEX snapshots_by_agent ON snapshots (tenant, agent, created_at);

CREATE TABLE tasks (
    id              TEXT COLLATE "C" PRIMARY KEY,
    tenant          TEXT COLLATE "C" NOT NULL,
    agent           TEXT COLLATE "C" NOT NULL,
    lane            TEXT COLLATE "C" GENERATED ALWAYS AS (tenant || '/' || agent) STORED,
    status          TEXT NOT NULL,
    tally           TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    seq             BIGINT NOT NULL DEFAULT 1,
    epoch           BIGINT NOT NULL DEFAULT 1,
    mail            BIGINT NOT NULL DEFAULT 0,
    due_at          BIGINT, -- while it runs, the end of its lease
    idempotency_key TEXT,
    request_hash    TEXT,
    parent_id       TEXT COLLATE "C",
    thread_id       TEXT COLLATE "C",
    turn            BIGINT,
    first_turn      BIGINT
) WITH (fillfactor = 80); -- room for a running task's updates to stay on its page
CREATE INDEX tasks_by_tenant ON tasks (tenant, id);
CREATE INDEX tasks_by_lane ON tasks (lane, id);
CREATE INDEX tasks_by_status ON tasks (status, tenant, id) WHERE status <> 'completed';
CREATE INDEX tasks_due ON tasks (lane, due_at) WHERE due_at IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_idempotency_key ON tasks (tenant, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_thread ON tasks (tenant, thread_id, turn) WHERE thread_id IS NOT NULL;
CREATE INDEX tasks_unfinished_by_thread ON tasks (tenant, thread_id, turn)
WHERE thread_id IS NOT NULL AND status IN ('queued', 'running', 'waiting');

CREATE TABLE threads (
    tenant     TEXT COLLATE "C" NOT NULL,
    id         TEXT COLLATE "C" NOT NULL,
    end_user   TEXT,
    turns      BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX threads_by_time ON threads (tenant, updated_at, id);
CREATE INDEX threads_by_user ON threads (tenant, end_user, updated_at, id);

CREATE TABLE events (
    task_id TEXT COLLATE "C" NOT NULL,
    seq     BIGINT NOT NULL,
    tenant  TEXT NOT NULL,
    at      BIGINT NOT NULL,
    format  BIGINT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, seq)
);

CREATE TABLE inbox (
    task_id TEXT COLLATE "C" NOT NULL,
    number  BIGINT NOT NULL,
    tenant  TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, number)
);

CREATE TABLE actions (
    task_id    TEXT COLLATE "C" NOT NULL,
    id         TEXT COLLATE "C" NOT NULL,
    tenant     TEXT NOT NULL,
    type       TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    child_id   TEXT,
    body       TEXT NOT NULL,
    PRIMARY KEY (task_id, id)
);
CREATE INDEX actions_by_tenant ON actions (tenant, id);

CREATE TABLE labels (
    tenant  TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    task_id TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (task_id, name)
);
CREATE INDEX labels_by_value ON labels (tenant, name, value, task_id);

-- Each task that has a `due_at` has one pgmq message, which becomes visible then. Triggers keep the
-- two in step, so a message is sent, delayed or deleted only by a write that has passed the epoch fence.
SELECT pgmq.create('dalsegno_tasks');
CREATE INDEX dalsegno_tasks_by_task ON pgmq.q_dalsegno_tasks ((message ->> 'task'));

CREATE FUNCTION send_task_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmq.send('dalsegno_tasks', jsonb_build_object('task', NEW.id, 'lane', NEW.lane),
                      to_timestamp(NEW.due_at / 1000.0));
    RETURN NULL;
END $$;

CREATE FUNCTION move_task_message() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- The collation must be the index's, or it is not used.
    message_id BIGINT := msg_id FROM pgmq.q_dalsegno_tasks WHERE message ->> 'task' = NEW.id COLLATE "default";
BEGIN
    IF NEW.due_at IS NULL THEN
        PERFORM pgmq.delete('dalsegno_tasks', message_id);
    ELSE
        PERFORM pgmq.set_vt('dalsegno_tasks', message_id, to_timestamp(NEW.due_at / 1000.0));
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER send_task_message AFTER INSERT ON tasks
FOR EACH ROW WHEN (NEW.due_at IS NOT NULL) EXECUTE FUNCTION send_task_message();
CREATE TRIGGER move_task_message AFTER UPDATE OF due_at ON tasks
FOR EACH ROW WHEN (OLD.due_at IS NOT NULL AND NEW.due_at IS DISTINCT FROM OLD.due_at) EXECUTE FUNCTION move_task_message();
CREATE TRIGGER send_task_message_in_turn AFTER UPDATE OF due_at ON tasks
FOR EACH ROW WHEN (OLD.due_at IS NULL AND NEW.due_at IS NOT NULL) EXECUTE FUNCTION send_task_message();

-- The views are for people. The server never reads them.

-- PostgreSQL has no NUL in text, so the views show a replacement character for it.
CREATE VIEW parsed_events AS
SELECT tenant, task_id, seq, at, replace(body, '\u0000', '\ufffd')::json AS body FROM events;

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
FROM parsed_events
WHERE body ->> 'type' IN ('task.created', 'model.completed', 'tool.completed', 'guard.triggered', 'message.added',
                          'memory.recalled', 'context.compacted');

CREATE VIEW tool_calls AS
SELECT asked.tenant, asked.task_id, asked.at,
       (asked.body ->> 'step')::bigint AS step,
       call.value ->> 'id' AS call_id,
       call.value ->> 'name' AS tool,
       call.value ->> 'arguments' AS arguments,
       done.body #>> '{envelope,status}' AS status,
       done.body #>> '{envelope,result}' AS result,
       done.body #>> '{envelope,error,message}' AS error,
       (done.body ->> 'duration_ms')::bigint AS duration_ms
FROM parsed_events asked
CROSS JOIN json_array_elements(asked.body -> 'tool_calls') call
LEFT JOIN parsed_events done ON done.task_id = asked.task_id AND done.body ->> 'type' = 'tool.completed'
                            AND done.body ->> 'call_id' = call.value ->> 'id'
WHERE asked.body ->> 'type' = 'model.completed';

CREATE VIEW step_logs AS
SELECT reply.tenant, reply.task_id, reply.at,
       (reply.body ->> 'step')::bigint AS step,
       reply.body ->> 'model' AS model,
       (SELECT (request.body ->> 'input_messages_count')::bigint FROM parsed_events request
        WHERE request.task_id = reply.task_id AND request.seq < reply.seq AND request.body ->> 'type' = 'model.started'
        ORDER BY request.seq DESC LIMIT 1) AS input_messages_count,
       (reply.body #>> '{usage,prompt_tokens}')::bigint AS prompt_tokens,
       (reply.body #>> '{usage,completion_tokens}')::bigint AS completion_tokens,
       (reply.body #>> '{usage,cached_tokens}')::bigint AS cached_tokens,
       (reply.body #>> '{usage,cost_micros}')::bigint AS cost_micros,
       (reply.body ->> 'duration_ms')::bigint AS duration_ms,
       reply.body ->> 'thinking' AS thinking,
       reply.body ->> 'content' AS content,
       reply.body ->> 'tool_calls' AS tool_calls
FROM parsed_events reply
WHERE reply.body ->> 'type' = 'model.completed';
