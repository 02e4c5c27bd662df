-- The parts of memory other than the reachable heap that are large enough to act on, the largest
-- first. ?1 is what is unexplained, and ?2 what the collector has resident but unused.
WITH heap AS (
    SELECT coalesce(sum(size), 0) AS size, coalesce(sum(external_size), 0) AS external_size,
           sum(garbage_size + garbage_external_size) AS garbage_size
    FROM heap_by_space
), estimated AS (
    SELECT coalesce(sum(external_size), 0) AS size, max(external_size) AS type_size, type
    FROM heap_by_type
    WHERE type IN (SELECT type FROM estimated_types)
), parts (part, size) AS (
    SELECT 'garbage', garbage_size FROM heap
    UNION ALL SELECT 'fragmentation', malloc_free_size FROM memory_parts
    UNION ALL SELECT 'c_memory', min(estimated.size, resident_heap_size) + malloc_used_size
              FROM estimated, memory_parts
    UNION ALL SELECT 'free', ?2 FROM memory_parts
    UNION ALL SELECT 'stacks', stack_size FROM memory_parts
    UNION ALL SELECT 'unexplained', ?1 FROM memory_parts
)
SELECT part, parts.size, heap.size + heap.external_size - estimated.size AS reachable_size,
       estimated.size AS owned_size, type, type_size
FROM parts, heap, estimated
WHERE parts.size > 16 << 20
ORDER BY parts.size DESC
