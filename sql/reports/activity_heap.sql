-- The largest heap of any process, and the last major collection that process ?1 ended before ?2.
SELECT (SELECT max(max(coalesce(heap_before, 0), coalesce(heap_after, 0))) FROM collections) AS peak_size,
       last.heap_after AS last_size, ?2 - last.end_ns AS since_ns
FROM (SELECT 1)
LEFT JOIN (SELECT heap_after, end_ns FROM main.collections
           WHERE id BETWEEN (?1 - 1) << 40 AND (?1 << 40) - 1 AND kind = 'major' AND end_ns <= ?2
           ORDER BY id DESC LIMIT 1) AS last
