-- The largest holders of the chosen heap, and those that grew most. Growth is measured from the
-- process's first heap and from its middle one, which is the first if there are only two.
WITH heaps AS (
    SELECT s.id, s.taken_at, row_number() OVER (ORDER BY s.id) AS number, count(*) OVER () AS heaps
    FROM main.snapshots AS s
    JOIN snapshots AS chosen ON chosen.process_id = s.process_id AND s.id <= chosen.id
    WHERE s.id IN (SELECT snapshot_id FROM main.holders WHERE snapshot_id = s.id LIMIT 1)
), marks AS MATERIALIZED (
    SELECT max(heaps) AS heaps, min(id) AS first, max(iif(number = (heaps + 1) / 2, id, 0)) AS middle,
           max(iif(number = heaps - 1, id, 0)) AS previous, max(id) AS last,
           max(taken_at) - min(taken_at) AS duration_ns
    FROM heaps
), sizes AS MATERIALIZED (
    SELECT lasting_name, sum(size * (snapshot_id = first)) AS first_size,
           sum(size * (snapshot_id = middle)) AS middle_size,
           sum(size * (snapshot_id = previous)) AS previous_size,
           sum(size * (snapshot_id = last)) AS last_size
    FROM marks, (SELECT *, retained_size + retained_external_size AS size FROM main.holders)
    WHERE snapshot_id IN (first, middle, previous, last)
    GROUP BY lasting_name
), ranked AS MATERIALIZED (
    SELECT *, sum(last_size) OVER () AS total, sum(last_size - middle_size) OVER () AS total_growth,
           row_number() OVER (ORDER BY last_size DESC) AS by_size,
           row_number() OVER (ORDER BY last_size - middle_size DESC) AS by_growth
    FROM sizes
)
SELECT id, kind, name, thread, exact, address, retained_size, retained_external_size, retained_count,
       max(retained_size + retained_external_size) AS size, first_size, middle_size, last_size,
       previous_size, total, total_growth, heaps, duration_ns
FROM marks, holders JOIN ranked USING (lasting_name)
WHERE min(by_size, by_growth) <= 5
GROUP BY lasting_name
ORDER BY size DESC
