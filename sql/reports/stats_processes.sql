WITH chosen AS MATERIALIZED (SELECT * FROM snapshots)
SELECT processes.*, chosen.id AS snapshot_id, taken_at, heap_size
FROM processes
LEFT JOIN chosen ON chosen.process_id = processes.id
ORDER BY processes.id
