-- Copies of what `task.created` says, so that a user's tasks can be found, and a version that no task needs.
ALTER TABLE tasks ADD COLUMN end_user TEXT;
ALTER TABLE tasks ADD COLUMN agent_version TEXT;
UPDATE tasks SET (end_user, agent_version) = (
    SELECT body ->> 'user', body ->> 'agent_version' FROM events WHERE task_id = tasks.id AND seq = 1 AND json_valid(body)
);
CREATE INDEX tasks_by_user ON tasks (tenant, end_user, id) WHERE end_user IS NOT NULL;
CREATE INDEX tasks_by_version ON tasks (agent_version, tenant, id);

-- These hold what callers sent with tasks that have since been erased.
DELETE FROM snapshots WHERE agent IS NULL
AND NOT EXISTS (SELECT 1 FROM tasks WHERE agent_version = snapshots.version AND tenant = snapshots.tenant);

-- The key that last wrote it. Revoking that stops the schedule.
ALTER TABLE schedules ADD COLUMN key_id TEXT;
