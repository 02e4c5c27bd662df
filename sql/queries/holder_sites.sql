-- Where each holder's memory was allocated, as far as that was sampled or traced
SELECT sum(bytes) AS bytes, count(*) AS samples, holder, function, file, line
FROM object_allocations
CROSS JOIN objects USING (snapshot_id, address)
CROSS JOIN stack_sites USING (stack_id)
WHERE snapshot_id = (SELECT max(snapshot_id) FROM heap_by_space) AND reachable
GROUP BY holder, function, file, line
ORDER BY 1 DESC
LIMIT 20;
