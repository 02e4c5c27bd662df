SELECT snapshots.process_id, pid, threads.*
FROM threads
JOIN snapshots ON snapshots.id = snapshot_id
JOIN processes ON processes.id = snapshots.process_id
ORDER BY snapshots.process_id, stack_id DESC
