-- The ?1 longest pauses.
SELECT p.*, pid, function, file, line, via
FROM (SELECT id FROM pause_events ORDER BY duration_ns DESC, id LIMIT ?1)
CROSS JOIN pauses AS p USING (id)
JOIN processes ON processes.id = p.process_id
LEFT JOIN stack_sites USING (stack_id)
ORDER BY duration_ns DESC, p.id
