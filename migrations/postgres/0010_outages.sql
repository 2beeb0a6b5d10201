-- The changes of the SQLite migration of this name, which explains them.

ALTER TABLE tasks ADD COLUMN awaits TEXT COLLATE "C", ADD COLUMN crashes BIGINT NOT NULL DEFAULT 0;
CREATE INDEX tasks_awaiting ON tasks (awaits, due_at) WHERE awaits IS NOT NULL;

-- Each lane gets a pgmq queue of its own. pgmq filters without an index, so in one queue a backlog slowed every claim.

CREATE FUNCTION queue_of(lane TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE AS $$
    SELECT 'dalsegno_' || left(encode(sha256(convert_to(lane, 'UTF8')), 'hex'), 24)
$$;

-- The table's comment names its lane.
CREATE FUNCTION ensure_queue(lane TEXT) RETURNS TEXT LANGUAGE plpgsql AS $$
DECLARE
    queue TEXT := queue_of(lane);
BEGIN
    IF to_regclass('pgmq.q_' || queue) IS NULL THEN
        -- It holds a lock until the commit, so nodes may get here together.
        PERFORM pgmq.create(queue);
        EXECUTE format($sql$CREATE INDEX IF NOT EXISTS %I ON pgmq.%I ((message ->> 'task'))$sql$,
                       queue || '_by_task', 'q_' || queue);
        EXECUTE format('COMMENT ON TABLE pgmq.%I IS %L', 'q_' || queue, lane);
    END IF;
    RETURN queue;
END $$;

CREATE OR REPLACE FUNCTION send_task_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmq.send(ensure_queue(NEW.lane), jsonb_build_object('task', NEW.id), to_timestamp(NEW.due_at / 1000.0));
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION move_task_message() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    queue TEXT := queue_of(NEW.lane);
    message_id BIGINT;
BEGIN
    -- The collation must be the index's, or it is not used.
    EXECUTE format($sql$SELECT msg_id FROM pgmq.%I WHERE message ->> 'task' = $1 COLLATE "default"$sql$, 'q_' || queue)
    INTO message_id USING NEW.id;
    IF NEW.due_at IS NULL THEN
        PERFORM pgmq.delete(queue, message_id);
    ELSE
        PERFORM pgmq.set_vt(queue, message_id, to_timestamp(NEW.due_at / 1000.0));
    END IF;
    RETURN NULL;
END $$;

-- Drops up to 100 queues whose lane has no task any more. With the lock held, none can be on its way in.
CREATE FUNCTION drop_unused_queues() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    unused RECORD;
BEGIN
    FOR unused IN
        SELECT queue_name, name FROM pgmq.meta, obj_description(to_regclass('pgmq.q_' || queue_name), 'pg_class') AS name
        WHERE queue_name = queue_of(name) AND NOT EXISTS (SELECT 1 FROM tasks WHERE lane = name COLLATE "C") LIMIT 100
    LOOP
        BEGIN
            EXECUTE format('LOCK TABLE pgmq.%I NOWAIT', 'q_' || unused.queue_name);
            IF NOT EXISTS (SELECT 1 FROM tasks WHERE lane = unused.name COLLATE "C") THEN
                PERFORM pgmq.drop_queue(unused.queue_name);
            END IF;
        EXCEPTION WHEN lock_not_available OR undefined_table THEN
        END;
    END LOOP;
END $$;

DO $$
DECLARE
    task RECORD;
BEGIN
    FOR task IN SELECT id, lane, due_at FROM tasks WHERE due_at IS NOT NULL ORDER BY due_at LOOP
        PERFORM pgmq.send(ensure_queue(task.lane), jsonb_build_object('task', task.id), to_timestamp(task.due_at / 1000.0));
    END LOOP;
END $$;
SELECT pgmq.drop_queue('dalsegno_tasks');
