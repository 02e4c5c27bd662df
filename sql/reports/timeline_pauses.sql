-- The pauses in each of ?3 buckets of ?2 nanoseconds from ?1, with the site of the longest.
SELECT bucket, pauses, pause_ns, max_pause_ns, function, file, line, via
FROM (
    SELECT min(max(start_ns - ?1, 0) / ?2, ?3 - 1) AS bucket,
           count(*) AS pauses, sum(duration_ns) AS pause_ns,
           max(duration_ns) AS max_pause_ns, stack_id
    FROM pause_events
    GROUP BY 1
)
LEFT JOIN stack_sites USING (stack_id)
ORDER BY bucket
