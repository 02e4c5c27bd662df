SELECT iif(min(process_id) = max(process_id), process_id, NULL) AS process_id, function, file, line,
       sum(samples) AS samples, sum(bytes) AS bytes, sum(live_bytes) AS live_bytes,
       sum(promoted_bytes) AS promoted_bytes
FROM allocation_sites
GROUP BY function, file, line
ORDER BY bytes DESC, function, file, line
