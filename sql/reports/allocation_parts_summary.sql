SELECT count(*) > 0 AS is_known, total(variance) > 0 AS is_estimate,
       total(bytes) AS bytes, total(variance) AS variance,
       (SELECT total(size + external_size) FROM heap_by_space) AS reachable_size
FROM allocation_parts
WHERE retainer IS NULL
