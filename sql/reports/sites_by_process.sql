SELECT process_id, pid, command,
       sum(minor + major) AS collections, sum(minor) AS minor, sum(major) AS major,
       sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns,
       sum(compactions) AS compactions, sum(pauses) AS pauses
FROM stack_totals
JOIN processes ON processes.id = process_id
GROUP BY process_id
