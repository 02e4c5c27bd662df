SELECT snapshots.process_id, pid, snapshot_id, count, address, stack_id
FROM fibers
JOIN snapshots ON snapshots.id = snapshot_id
JOIN processes ON processes.id = snapshots.process_id
ORDER BY snapshots.process_id, count DESC, stack_id DESC
