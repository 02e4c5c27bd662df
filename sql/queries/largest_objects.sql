-- The objects that are largest by themselves, reachable or not
SELECT size, external_size, printf('0x%x', address) AS address, type, reachable, holder
FROM objects
WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space)
ORDER BY size + external_size DESC
LIMIT 20;
