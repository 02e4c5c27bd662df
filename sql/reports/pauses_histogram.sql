-- Empty buckets between full ones are kept, so that the scale stays even.
SELECT from_ns, to_ns, coalesce(sum(pauses), 0) AS pauses, coalesce(sum(pause_ns), 0) AS pause_ns,
       1.0 * coalesce(sum(pauses), 0) / (SELECT sum(pauses) FROM pause_groups) AS share
FROM pause_buckets
LEFT JOIN pause_groups USING (from_ns)
WHERE from_ns BETWEEN (SELECT min(from_ns) FROM pause_groups)
                  AND (SELECT max(from_ns) FROM pause_groups)
GROUP BY from_ns
ORDER BY from_ns
