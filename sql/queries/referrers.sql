-- The objects and roots that refer to an object
SELECT printf('0x%x', o.address) AS address, o.type AS referrer, r.label, o.reachable
FROM refs AS r
JOIN objects AS o ON o.snapshot_id = r.snapshot_id AND o.address = r.src
WHERE r.snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space) AND r.dst = :address
UNION ALL
SELECT NULL, name, kind, 1
FROM roots
WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space) AND address = :address;
