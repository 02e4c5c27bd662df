SELECT process_id, pid, command,
       sum(samples) AS samples, sum(bytes) AS bytes, sum(live_bytes) AS live_bytes,
       sum(promoted_bytes) AS promoted_bytes
FROM stack_allocations
JOIN processes ON processes.id = process_id
GROUP BY process_id
ORDER BY bytes DESC, process_id
