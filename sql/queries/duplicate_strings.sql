-- Equal strings that take the most room; it needs export --strings
SELECT count(*) AS copies, sum(size) - max(size) AS wasted, length,
       substr(CAST(content AS TEXT), 1, 60) AS text
FROM strings JOIN objects USING (snapshot_id, address)
WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space) AND length = length(content)
GROUP BY content
HAVING copies > 1
ORDER BY wasted DESC
LIMIT 20;
