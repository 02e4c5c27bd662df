SELECT pid, taken_at, sum(count) AS count, sum(size + external_size) AS size,
       sum(garbage_size + garbage_external_size) AS garbage_size
FROM heap_by_space
JOIN snapshots ON snapshots.id = snapshot_id
JOIN processes ON processes.id = process_id
GROUP BY snapshot_id
