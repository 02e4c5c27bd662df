-- The heaps of the chosen snapshot's process up to that snapshot. Beyond ?1 of them, they are evenly
-- spaced, and include the first and the last.
WITH heaps AS (
    SELECT s.id, s.taken_at, s.resident_size, row_number() OVER (ORDER BY s.id) - 1 AS number,
           count(*) OVER () AS heaps
    FROM main.snapshots AS s
    JOIN snapshots AS chosen ON chosen.process_id = s.process_id AND s.id <= chosen.id
    WHERE EXISTS (SELECT 1 FROM main.holders WHERE snapshot_id = s.id)
)
SELECT id, taken_at, resident_size, heaps,
       (SELECT sum(size + external_size) FROM main.heap_by_space WHERE snapshot_id = id) AS size
FROM heaps
WHERE number = 0 OR number * (?1 - 1) / (heaps - 1) > (number - 1) * (?1 - 1) / (heaps - 1)
ORDER BY id
