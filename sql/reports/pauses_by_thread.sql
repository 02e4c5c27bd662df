SELECT process_id, pid, thread, domain, sum(pauses) AS pauses, sum(pause_ns) AS pause_ns,
       max(max_pause_ns) AS max_pause_ns
FROM pause_groups
JOIN processes ON processes.id = process_id
GROUP BY process_id, thread, domain
ORDER BY pause_ns DESC, process_id, thread, domain
