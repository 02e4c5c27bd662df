SELECT count(DISTINCT snapshot_id) AS heaps, min(snapshot_id) AS first, max(snapshot_id) AS last
FROM heap_by_space
