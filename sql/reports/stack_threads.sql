SELECT snapshots.process_id, pid,
       snapshot_id, thread, domain, stack_id, gc_phase, gc_cause, triggered_gc
FROM threads
JOIN snapshots ON snapshots.id = snapshot_id
JOIN processes ON processes.id = snapshots.process_id
ORDER BY snapshots.process_id, stack_id DESC
