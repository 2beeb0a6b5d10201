-- While a task waits for a model that is down: its tenant, a slash, and the models that would do, with commas between.
ALTER TABLE tasks ADD COLUMN awaits TEXT;
CREATE INDEX tasks_awaiting ON tasks (awaits, due_at) WHERE awaits IS NOT NULL;

-- How many workers have died with the task since its last commit.
ALTER TABLE tasks ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0;
