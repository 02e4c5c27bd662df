SELECT name, thread, exact, size, 1.0 * size / sum(size) OVER () AS share
FROM (SELECT *, retained_size + retained_external_size AS size FROM holders)
WHERE size > 0
ORDER BY kind = 'unknown', size DESC, id
LIMIT 1
