SELECT coalesce(sum(minor + major), 0) AS collections, coalesce(sum(minor), 0) AS minor,
       coalesce(sum(major), 0) AS major, coalesce(sum(compactions), 0) AS compactions,
       coalesce(sum(pauses), 0) AS pauses, coalesce(sum(pause_ns), 0) AS pause_ns,
       max(max_pause_ns) FILTER (WHERE pauses > 0) AS max_pause_ns,
       iif(count(*) FILTER (WHERE pauses > 0 AND cpu_ns IS NULL) = 0, sum(cpu_ns), NULL) AS cpu_ns
FROM stack_totals
