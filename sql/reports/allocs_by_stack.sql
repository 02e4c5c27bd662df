SELECT a.process_id, a.stack_id, s.function, s.file, s.line, s.via,
       sum(samples) AS samples, sum(bytes) AS bytes, sum(live_bytes) AS live_bytes
FROM stack_allocations AS a
LEFT JOIN stack_sites AS s USING (stack_id)
GROUP BY a.process_id, a.stack_id
ORDER BY bytes DESC, a.process_id, a.stack_id
