SELECT snapshots.process_id, pid, heap_by_type.*,
       1.0 * size / sum(size) OVER (PARTITION BY snapshot_id) AS share
FROM heap_by_type
JOIN snapshots ON snapshots.id = snapshot_id
JOIN processes ON processes.id = snapshots.process_id
ORDER BY size DESC, snapshot_id, space, type
