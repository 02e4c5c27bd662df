-- At most ?4 objects of snapshot ?1: the one at address ?2 and those on its path from a root, the
-- first ?3 of top's list, those whose allocation is known, and the dominators of all these.
CREATE TEMP TABLE excerpt AS
WITH RECURSIVE path(address) AS (
    SELECT max(address) FROM main.heap_objects WHERE snapshot_id = ?1 AND address <= ?2
    UNION
    SELECT parent FROM path CROSS JOIN main.heap_objects USING (address) WHERE snapshot_id = ?1
    LIMIT ?4
), wanted(address) AS (
    SELECT address FROM path
    UNION
    SELECT address FROM main.top_objects WHERE snapshot_id = ?1 AND rank < ?3
    UNION
    SELECT * FROM (SELECT address FROM main.object_allocations WHERE snapshot_id = ?1 LIMIT ?4)
    UNION
    SELECT dominator FROM wanted CROSS JOIN main.heap_objects USING (address) WHERE snapshot_id = ?1
    LIMIT ?4
)
SELECT o.*, address IN path AS is_on_path
FROM wanted CROSS JOIN main.heap_objects AS o USING (address)
WHERE snapshot_id = ?1
