-- Every object on a shortest path from an object back to a root, and that root
WITH RECURSIVE path(step, snapshot_id, address, type, parent) AS (
    SELECT 0, snapshot_id, address, type, parent
    FROM objects
    WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space) AND address = :address
    UNION ALL
    SELECT step + 1, o.snapshot_id, o.address, o.type, o.parent
    FROM path JOIN objects AS o ON o.snapshot_id = path.snapshot_id AND o.address = path.parent
    WHERE step < (SELECT sum(count) FROM heap_by_space)
)
SELECT step, printf('0x%x', address) AS address, type,
       (SELECT group_concat(name, '; ') FROM roots
        WHERE snapshot_id = path.snapshot_id AND address = path.address) AS root
FROM path;
