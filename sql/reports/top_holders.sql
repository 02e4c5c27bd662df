SELECT kind, name, thread, exact, retained_size, retained_external_size, retained_count, address
FROM holders
WHERE retained_count > 0
ORDER BY retained_size + retained_external_size DESC, id
LIMIT coalesce(?, -1)
