SELECT type AS name, size + external_size AS size, count, coalesce(part, 0) AS uncertain_size,
       size + external_size - coalesce(part, 0) AS certain_size, type AS id
FROM heap_by_type
LEFT JOIN (SELECT type, sum(size) AS part FROM uncertain_parts GROUP BY type) USING (type)
