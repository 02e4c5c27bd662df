-- The sizes in each of ?3 buckets of ?2 nanoseconds from ?1, for the ?4 processes that paused most.
SELECT pid, series, bucket, least, most,
       bucket = min(bucket) OVER (PARTITION BY process_id, series) AS starts_line
FROM (
    SELECT process_id, series, min((at_ns - ?1) / ?2, ?3 - 1) AS bucket,
           min(size) AS least, max(size) AS most
    FROM memory_over_time
    WHERE at_ns >= ?1 AND process_id IN (
        SELECT process_id FROM stack_totals GROUP BY process_id ORDER BY sum(pause_ns) DESC LIMIT ?4)
    GROUP BY 1, 2, 3
)
JOIN processes ON processes.id = process_id
ORDER BY process_id, series, bucket
