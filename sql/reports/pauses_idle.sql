-- A process counts as idle if its share of wall time is under a quarter of the overall share. So
-- does a parent that has not paused in the second half of its time, like a master after its boot.
-- There is no row unless such processes make up a twentieth of the wall time.
SELECT sum(is_idle) AS idle_processes, sum(is_idle AND is_parent) AS idle_parents,
       1.0 * sum(paused_ns * (NOT is_idle)) / sum(window_ns * (NOT is_idle)) AS busy_wall_share
FROM (SELECT *, wall_share < 0.25 * sum(paused_ns) OVER () / sum(window_ns) OVER ()
                OR (is_parent
                    AND process_id NOT IN (SELECT process_id FROM windows WHERE EXISTS (
                        SELECT 1 FROM pause_events WHERE id BETWEEN first_id AND last_id
                                                     AND start_ns > from_ns + (to_ns - from_ns) / 2))) AS is_idle
      FROM (SELECT *, pid IN (SELECT parent_pid FROM processes WHERE parent_pid NOTNULL) AS is_parent
            FROM ($inner)))
GROUP BY NULL
HAVING sum(window_ns * is_idle) >= 0.05 * sum(window_ns) AND NOT min(is_idle)
