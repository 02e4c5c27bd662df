-- The pauses in each of ?3 buckets of ?2 nanoseconds from ?1, with the site of the longest.
SELECT min(max(start_ns - ?1, 0) / ?2, ?3 - 1) AS bucket, value ->> 'count' AS pauses,
       value ->> 'sum' AS pause_ns, duration_ns AS max_pause_ns, function, file, line, via
FROM json_each((
    SELECT grouped_totals(id, duration_ns, min(max(start_ns - ?1, 0) / ?2, ?3 - 1)) FROM pause_events))
CROSS JOIN main.pause_events AS longest ON longest.id = value ->> 'label'
LEFT JOIN stack_sites USING (stack_id)
ORDER BY bucket
