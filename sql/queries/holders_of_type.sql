-- Who holds the objects of a type, which may be a glob
SELECT count(*) AS count, sum(size) AS size, sum(external_size) AS external_size, holder
FROM objects
WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space) AND reachable AND type GLOB :type
GROUP BY holder
ORDER BY sum(size + external_size) DESC
LIMIT 20;
