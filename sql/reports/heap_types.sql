SELECT snapshot_id, type, count, size, external_size, uncertain_count, uncertain_size,
       garbage_count, garbage_size, garbage_external_size,
       external_size > 0 AND type IN (SELECT type FROM estimated_types) AS external_is_estimate,
       1.0 * (size + external_size) / sum(size + external_size) OVER () AS share
FROM heap_by_type
ORDER BY size + external_size DESC, garbage_size DESC, type
