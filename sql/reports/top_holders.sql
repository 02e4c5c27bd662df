-- The unknown root comes last, whatever its size, and takes the last place within the limit ?1
-- unless that is the only place.
SELECT kind, name, thread, exact, retained_size, retained_external_size, retained_count, address,
       coalesce(part, 0) AS uncertain_size, id
FROM holders
LEFT JOIN (SELECT holder_id AS id, sum(size) AS part FROM uncertain_parts GROUP BY id) USING (id)
WHERE retained_count + retained_external_size > 0 AND (kind = 'unknown' OR id IN (
    SELECT id FROM holders
    WHERE retained_count + retained_external_size > 0 AND kind <> 'unknown'
    ORDER BY retained_size + retained_external_size DESC, id
    LIMIT coalesce(max(1, ?1 - (SELECT count(*) FROM holders
                                WHERE retained_count > 0 AND kind = 'unknown')), -1)))
ORDER BY kind = 'unknown', retained_size + retained_external_size DESC, id
LIMIT coalesce(?1, -1)
