-- The uncertain memory, inside and outside the heap, by holder and by type. A core or process has
-- no rows for its objects, so there heap_source.c adds the figures.
DROP TABLE IF EXISTS temp.uncertain_parts;
CREATE TEMP TABLE uncertain_parts AS
SELECT holder_id, type, sum(size + external_size) AS size
FROM objects
WHERE (SELECT sum(uncertain_count) FROM heap_by_space) > 0 AND reachable AND NOT exact
GROUP BY holder_id, type
