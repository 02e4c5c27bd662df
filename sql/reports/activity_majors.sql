-- The major collections that the program did not ask for, and that have a reason or compacted.
SELECT reason, compactions > 0 AS has_compaction, count(*) AS collections,
       sum((SELECT sum(duration_ns) FROM main.pause_events WHERE collection_id = c.id)) AS pause_ns
FROM collections AS c
WHERE kind = 'major' AND (reason NOTNULL OR compactions > 0) AND cause IS NOT 'explicit'
GROUP BY reason, has_compaction
ORDER BY pause_ns DESC
