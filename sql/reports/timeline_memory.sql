-- The sizes in each of ?3 buckets of ?2 nanoseconds from ?1, for the ?4 processes that paused most.
-- A point's number has its process, series and bucket.
WITH points AS (
    SELECT (2 * process_id + (series = 'resident')) * ?3 + min((at_ns - ?1) / ?2, ?3 - 1) AS point, size
    FROM memory_over_time
    WHERE at_ns >= ?1 AND ((SELECT count(*) FROM windows) <= ?4 OR process_id IN (
        SELECT process_id FROM stack_totals GROUP BY process_id ORDER BY sum(pause_ns) DESC LIMIT ?4))
)
SELECT pid, iif(point / ?3 % 2, 'resident', 'heap') AS series, point % ?3 AS bucket, least, most,
       point = min(point) OVER (PARTITION BY point / ?3) AS starts_line
FROM (SELECT value ->> 'label' AS point, value ->> 'least' AS least, value ->> 'most' AS most
      FROM json_each((SELECT grouped_totals(point, size, point) FROM points)))
JOIN processes ON processes.id = point / ?3 / 2
ORDER BY point
