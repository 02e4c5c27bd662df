-- The holders that grew from the first snapshot to the last
SELECT sum(sign * (retained_size + retained_external_size)) AS size_change,
       sum(sign * retained_count) AS count_change, lasting_name AS holder
FROM holders
JOIN (SELECT min(snapshot_id) AS snapshot_id, -1 AS sign FROM heap_by_space
      UNION ALL SELECT max(snapshot_id), 1 FROM heap_by_space) USING (snapshot_id)
GROUP BY lasting_name
HAVING size_change > 0
ORDER BY size_change DESC
LIMIT 20;
