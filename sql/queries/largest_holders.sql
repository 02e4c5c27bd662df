-- The globals, frames and other holders that retain the most
SELECT retained_size, retained_external_size, retained_count, kind, name, thread
FROM holders
WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space)
ORDER BY retained_size + retained_external_size DESC
LIMIT 20;
