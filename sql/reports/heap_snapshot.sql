-- The one snapshot that a report on the heap is about.
SELECT s.id, s.taken_at, pid, command, runtime, runtime_version, mode, source,
       (SELECT count(*) FROM main.snapshot_parts WHERE part = 'heap') AS snapshots,
       'strings' IN (SELECT part FROM snapshot_parts) AS has_strings
FROM snapshots AS s
JOIN processes ON processes.id = s.process_id
