-- The changes of the SQLite migration of this name, which explains them.

ALTER TABLE tasks ADD COLUMN end_user TEXT COLLATE "C", ADD COLUMN agent_version TEXT;

-- One damaged event must not stop the upgrade.
CREATE FUNCTION readable_json(body TEXT) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    RETURN regexp_replace(body, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::json;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;
WITH goals AS MATERIALIZED (SELECT task_id, readable_json(body) AS goal FROM events WHERE seq = 1)
UPDATE tasks SET end_user = goal ->> 'user', agent_version = goal ->> 'agent_version' FROM goals WHERE id = task_id;
DROP FUNCTION readable_json;

CREATE INDEX tasks_by_user ON tasks (tenant, end_user, id) WHERE end_user IS NOT NULL;
CREATE INDEX tasks_by_version ON tasks (agent_version, tenant, id);

DELETE FROM snapshots WHERE agent IS NULL
AND NOT EXISTS (SELECT 1 FROM tasks WHERE agent_version = snapshots.version AND tasks.tenant = snapshots.tenant);

ALTER TABLE schedules ADD COLUMN key_id TEXT;
