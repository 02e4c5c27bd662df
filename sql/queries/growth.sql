-- The types that grew from the first snapshot to the last
SELECT sum(sign * (size + external_size)) AS size_change, sum(sign * count) AS count_change, type
FROM heap_by_type
JOIN (SELECT min(snapshot_id) AS snapshot_id, -1 AS sign FROM heap_by_space
      UNION ALL SELECT max(snapshot_id), 1 FROM heap_by_space) USING (snapshot_id)
GROUP BY type
HAVING size_change > 0
ORDER BY size_change DESC
LIMIT 20;
