-- The totals of the processes that started other recorded ones, and of the rest.
SELECT iif(is_parent, 'parents', 'workers') AS role, count(*) AS processes,
       sum(recorded_ns) AS recorded_ns,
       iif(count(cpu_ns) = count(*), sum(cpu_ns), NULL) AS process_cpu_ns,
       sum(pause_cpu_ns) AS cpu_ns,
       max(is_cut) AS process_cpu_is_estimate, max(peak_resident_size) AS peak_resident_size,
       coalesce(sum(minor), 0) AS minor, coalesce(sum(major), 0) AS major,
       coalesce(sum(compactions), 0) AS compactions, coalesce(sum(pause_ns), 0) AS pause_ns,
       max(max_pause_ns) AS max_pause_ns,
       (SELECT json_extract(percentiles(duration_ns), '$[2]') FROM pause_events
        WHERE process_id IN (SELECT process_id FROM process_costs WHERE is_parent = c.is_parent))
           AS p99_ns
FROM process_costs AS c
LEFT JOIN (SELECT process_id, sum(minor) AS minor, sum(major) AS major, sum(compactions) AS compactions,
                  sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns,
                  sum(cpu_ns) AS pause_cpu_ns
           FROM stack_totals GROUP BY process_id) USING (process_id)
GROUP BY is_parent
ORDER BY is_parent DESC
