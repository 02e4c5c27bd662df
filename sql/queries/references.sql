-- What an object refers to
SELECT r.label, printf('0x%x', o.address) AS address, o.type, o.size, o.retained_size
FROM refs AS r
JOIN objects AS o ON o.snapshot_id = r.snapshot_id AND o.address = r.dst
WHERE r.snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space) AND r.src = :address
ORDER BY r.position;
