SELECT name, thread, exact, retained_size + retained_external_size AS size
FROM holders
WHERE size > 0
ORDER BY size DESC, id
LIMIT 1
