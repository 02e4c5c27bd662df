-- The unknown root comes last, whatever its size, and does not count towards the limit.
SELECT kind, name, thread, exact, retained_size, retained_external_size, retained_count, address
FROM holders
WHERE retained_count > 0 AND (kind = 'unknown' OR id IN (
    SELECT id FROM holders
    WHERE retained_count > 0 AND kind <> 'unknown'
    ORDER BY retained_size + retained_external_size DESC, id
    LIMIT coalesce(?, -1)))
ORDER BY kind = 'unknown', retained_size + retained_external_size DESC, id
