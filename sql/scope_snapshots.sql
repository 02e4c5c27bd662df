-- Each process's latest snapshot that has the part ?1, or all if that is NULL.
INSERT INTO chosen_snapshots
SELECT max(s.id)
FROM main.snapshots AS s, scope
WHERE s.process_id IN chosen_processes
  AND (snapshot IS NULL OR s.id = snapshot)
  AND (?1 IS NULL OR (s.id, ?1) IN (SELECT p.snapshot_id, p.part FROM main.snapshot_parts AS p))
GROUP BY iif(?1 IS NULL, s.id, s.process_id)
