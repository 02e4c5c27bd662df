SELECT snapshot_id, space, sum(count) AS count, sum(size) AS size
FROM heap_by_type
GROUP BY snapshot_id, space
ORDER BY snapshot_id, space
