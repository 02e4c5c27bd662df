SELECT iif(count(DISTINCT snapshot_id) >= 2, min(snapshot_id), NULL) FROM heap_by_space
