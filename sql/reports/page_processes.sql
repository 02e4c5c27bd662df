-- The totals of up to ?1 processes: the first, which is the master of a server, and those that
-- paused most.
WITH totals AS (
    SELECT process_id AS id, sum(minor + major) AS collections, sum(pause_ns) AS pause_ns,
           max(max_pause_ns) AS max_pause_ns
    FROM stack_totals
    GROUP BY process_id
), listed AS MATERIALIZED (
    SELECT * FROM processes LEFT JOIN totals USING (id)
    ORDER BY id = (SELECT min(id) FROM processes) DESC, pause_ns DESC, id
    LIMIT ?1
), allocations AS (
    SELECT process_id AS id, sum(bytes) AS bytes FROM stack_allocations GROUP BY process_id
), costs AS MATERIALIZED (
    SELECT process_id AS id, peak_resident_size FROM process_costs
)
SELECT id, pid, command, started_at + recorded_ns AS ended_at, max_pause_ns, bytes,
       coalesce(collections, iif(started_at, 0, NULL)) AS collections,
       coalesce(pause_ns, iif(started_at, 0, NULL)) AS pause_ns, costs.peak_resident_size,
       id IN (SELECT process_id FROM sampling WHERE interval_bytes > 1) AS is_estimate,
       id NOT IN (SELECT max(id) FROM main.processes GROUP BY pid) AS is_replaced,
       pid IN (SELECT parent_pid FROM main.processes WHERE parent_pid NOTNULL) AS is_parent,
       iif(parent_pid IN (SELECT pid FROM main.processes), parent_pid, NULL) AS recorded_parent
FROM listed
LEFT JOIN allocations USING (id)
LEFT JOIN costs USING (id)
ORDER BY id
