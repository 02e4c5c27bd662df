-- At most ?3 objects of snapshot ?1: the one at address ?2 and those on its path from a root, those
-- of top_objects, and the sampled ones. outer_object leads from a sample to the objects that retain
-- it: through nearest_retainers, or for an object that is not in top_objects through the dominators
-- that are smaller than that object.
CREATE TEMP TABLE excerpt AS
WITH RECURSIVE subject AS MATERIALIZED (
    SELECT address, iif(address IN (SELECT address FROM main.top_objects WHERE snapshot_id = ?1),
                        NULL, retained_count) AS climb_below
    FROM main.heap_objects WHERE snapshot_id = ?1 AND address <= ?2 ORDER BY address DESC LIMIT 1
), path(address) AS (
    SELECT address FROM subject
    UNION
    SELECT parent FROM path CROSS JOIN main.heap_objects USING (address) WHERE snapshot_id = ?1
    LIMIT ?3
), wanted(address) AS (
    SELECT address FROM path
    UNION
    SELECT address FROM main.top_objects WHERE snapshot_id = ?1
    UNION
    SELECT * FROM (SELECT address FROM main.object_allocations WHERE snapshot_id = ?1 LIMIT ?3)
    UNION
    SELECT dominator FROM wanted CROSS JOIN main.heap_objects USING (address)
    WHERE snapshot_id = ?1 AND retained_count < (SELECT climb_below FROM subject)
    LIMIT ?3
)
SELECT o.*, address IN path AS is_on_path,
       CASE WHEN (SELECT climb_below FROM subject) IS NULL THEN retainer
            WHEN retained_count < (SELECT climb_below FROM subject) THEN dominator END AS outer_object
FROM wanted CROSS JOIN main.heap_objects AS o USING (address)
LEFT JOIN main.nearest_retainers USING (snapshot_id, address)
WHERE o.snapshot_id = ?1
