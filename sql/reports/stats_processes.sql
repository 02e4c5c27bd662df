SELECT processes.*, snapshots.id AS snapshot_id, taken_at, heap_size
FROM processes
LEFT JOIN snapshots ON snapshots.process_id = processes.id
ORDER BY processes.id
