-- The totals of the processes that started other recorded ones, and of the rest.
WITH costs AS MATERIALIZED (
    SELECT * FROM process_costs
), tails AS MATERIALIZED (
    SELECT is_parent, json_extract(percentiles(duration_ns), '$[2]') AS p99_ns
    FROM costs JOIN windows USING (process_id) CROSS JOIN pause_events ON id BETWEEN first_id AND last_id
    GROUP BY is_parent
)
SELECT iif(is_parent, 'parents', 'workers') AS role, count(*) AS processes,
       sum(recorded_ns) AS recorded_ns,
       iif(count(cpu_ns) = count(*), sum(cpu_ns), NULL) AS process_cpu_ns,
       sum(pause_cpu_ns) AS cpu_ns,
       max(is_cut) AS process_cpu_is_estimate, max(peak_resident_size) AS peak_resident_size,
       coalesce(sum(minor), 0) AS minor, coalesce(sum(major), 0) AS major,
       coalesce(sum(compactions), 0) AS compactions, coalesce(sum(pause_ns), 0) AS pause_ns,
       max(max_pause_ns) AS max_pause_ns, p99_ns
FROM costs
LEFT JOIN tails USING (is_parent)
LEFT JOIN (SELECT process_id, sum(minor) AS minor, sum(major) AS major, sum(compactions) AS compactions,
                  sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns,
                  sum(cpu_ns) AS pause_cpu_ns
           FROM stack_totals GROUP BY process_id) USING (process_id)
GROUP BY is_parent
ORDER BY is_parent DESC
