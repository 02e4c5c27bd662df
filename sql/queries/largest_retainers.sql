-- The objects that retain the most, without the inner cells of lists and trees
SELECT o.retained_size, o.retained_external_size, o.retained_count,
       printf('0x%x', o.address) AS address, o.type, o.holder
FROM objects AS o
LEFT JOIN objects AS d ON d.snapshot_id = o.snapshot_id AND d.address = o.dominator
WHERE o.snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space)
  AND o.retained_size + o.retained_external_size >= (
      SELECT sum(size + external_size) / 1000 FROM heap_by_space
      WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space))
  AND o.type IS NOT d.type
ORDER BY o.retained_size + o.retained_external_size DESC
LIMIT 20;
