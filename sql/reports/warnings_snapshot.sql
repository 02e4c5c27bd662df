-- What the part ?1 of the snapshots lacks. For the heap, add the warnings that match the glob ?2.
SELECT DISTINCT pid, message FROM omissions
JOIN snapshots ON snapshots.id = snapshot_id
JOIN processes ON processes.id = process_id
WHERE part = coalesce(?1, part)
UNION ALL
SELECT pid, message FROM main.warnings JOIN main.processes ON id = process_id
WHERE ?1 = 'heap' AND message GLOB ?2
