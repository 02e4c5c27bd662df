SELECT iif(min(process_id) = max(process_id), process_id, NULL) AS process_id, cause,
       sum(minor + major) AS collections, sum(minor) AS minor, sum(major) AS major,
       sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns,
       sum(compactions) AS compactions, sum(pauses) AS pauses
FROM stack_totals
GROUP BY cause
