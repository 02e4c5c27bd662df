-- The shares of wall time are those of pauses_summary.sql, for each process.
WITH totals AS (
    SELECT process_id, sum(pauses) AS pauses, sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns
    FROM stack_totals
    GROUP BY process_id
), stopped AS (
    SELECT process_id,
           covered_length(max(start_ns, from_ns), min(start_ns + duration_ns, to_ns)) AS paused_ns
    FROM windows JOIN pause_events USING (process_id)
    GROUP BY process_id
)
SELECT process_id, pid, command, coalesce(pauses, 0) AS pauses, coalesce(pause_ns, 0) AS pause_ns,
       max_pause_ns, coalesce(paused_ns, 0) AS paused_ns, max(to_ns - from_ns, 0) AS window_ns,
       1.0 * coalesce(paused_ns, 0) / max(to_ns - from_ns, 0) AS wall_share
FROM windows
JOIN processes ON processes.id = process_id
LEFT JOIN totals USING (process_id)
LEFT JOIN stopped USING (process_id)
ORDER BY pause_ns DESC, process_id
