-- Stacks that read the same share a row.
SELECT iif(min(a.process_id) = max(a.process_id), a.process_id, NULL) AS process_id,
       min(a.stack_id) AS stack_id, s.function, s.file, s.line, s.via,
       sum(samples) AS samples, sum(bytes) AS bytes, sum(live_bytes) AS live_bytes,
       sum(promoted_bytes) AS promoted_bytes
FROM stack_allocations AS a
LEFT JOIN stack_sites AS s USING (stack_id)
GROUP BY (
    SELECT group_concat(printf('%s %s:%d', f.function, f.file, f.line), char(10))
    FROM stack_frames AS f WHERE f.stack_id = a.stack_id)
ORDER BY bytes DESC, min(a.stack_id)
