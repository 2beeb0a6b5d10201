-- When a task first pinned it. It is not known of older versions.
ALTER TABLE snapshots ADD COLUMN created_at INTEGER;
