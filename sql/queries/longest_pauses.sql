-- The longest pauses, and the sites that paid for them
SELECT p.duration_ns, p.phase, p.cause, s.function, s.file, s.line, s.via
FROM pauses AS p LEFT JOIN stack_sites AS s USING (stack_id)
ORDER BY p.duration_ns DESC
LIMIT 20;
