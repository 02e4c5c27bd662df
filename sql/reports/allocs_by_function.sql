SELECT process_id, function, sum(samples) AS samples, sum(bytes) AS bytes, sum(live_bytes) AS live_bytes
FROM allocation_sites
GROUP BY process_id, function
ORDER BY bytes DESC, process_id, function
