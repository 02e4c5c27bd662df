-- The ?1 longest pauses.
SELECT p.*, pid, function, file, line, via
FROM (SELECT * FROM pauses ORDER BY duration_ns DESC, id LIMIT ?1) AS p
JOIN processes ON processes.id = p.process_id
LEFT JOIN stack_sites USING (stack_id)
ORDER BY duration_ns DESC, p.id
