-- Copies the store's only task a million times, with its events: one every 2.5 seconds before it, under ids in the order
-- of UUIDv7. Five agents take turns.
CREATE TEMP TABLE copies AS
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000000)
SELECT n, id AS origin, n * 2500 AS earlier, 'agent-' || (n % 5) AS name,
       printf('%08x-%04x-7000-8000-%012x', (created_at - n * 2500) >> 16, (created_at - n * 2500) & 65535, n) AS copy
FROM numbers, tasks ORDER BY n DESC;

INSERT INTO tasks (id, tenant, agent, status, tally, created_at, updated_at, seq)
SELECT copy, tenant, name, status, tally, created_at - earlier, updated_at - earlier, seq
FROM copies JOIN tasks ON id = origin;

INSERT INTO events (task_id, seq, tenant, at, format, body)
SELECT copy, seq, tenant, at - earlier, format, iif(seq = 1, json_set(body, '$.agent', name, '$.input', 'Copy ' || n || '.'), body)
FROM copies CROSS JOIN events ON task_id = origin;
