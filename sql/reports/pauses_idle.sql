-- A process counts as idle if its share of wall time is under a quarter of the overall share.
-- There is no row unless such processes make up a twentieth of the wall time.
SELECT sum(is_idle) AS idle_processes,
       1.0 * sum(paused_ns * (NOT is_idle)) / sum(window_ns * (NOT is_idle)) AS busy_wall_share
FROM (SELECT *, wall_share < 0.25 * sum(paused_ns) OVER () / sum(window_ns) OVER () AS is_idle FROM ($inner))
GROUP BY NULL
HAVING sum(window_ns * is_idle) >= 0.05 * sum(window_ns)
