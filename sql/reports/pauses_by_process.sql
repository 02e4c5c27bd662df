WITH totals AS (
    SELECT process_id, sum(pauses) AS pauses, sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns
    FROM stack_totals
    GROUP BY process_id
), stopped AS MATERIALIZED (
    SELECT * FROM stopped_times
)
SELECT process_id, pid, command, coalesce(pauses, 0) AS pauses, coalesce(pause_ns, 0) AS pause_ns,
       max_pause_ns, paused_ns, window_ns, 1.0 * paused_ns / window_ns AS wall_share
FROM stopped
JOIN processes ON processes.id = process_id
LEFT JOIN totals USING (process_id)
ORDER BY pause_ns DESC, process_id
