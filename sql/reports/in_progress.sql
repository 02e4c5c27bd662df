-- The threads inside the collector, starting with the thread that triggered the collection.
SELECT snapshots.process_id, pid, thread, domain, gc_phase, gc_cause,
       triggered_gc, function, file, line, via, stack_id
FROM threads
JOIN snapshots ON snapshots.id = snapshot_id
JOIN processes ON processes.id = snapshots.process_id
LEFT JOIN stack_sites USING (stack_id)
WHERE gc_phase IS NOT NULL
ORDER BY snapshots.process_id, triggered_gc DESC, stack_id DESC
