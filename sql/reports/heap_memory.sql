-- free_size is known only if the whole heap was read, since unread objects also take room. Without
-- memory_parts, as in a database of version 1, the heap is taken to be resident as a whole.
SELECT snapshot_id, reachable_size, reachable_count, uncertain_size, uncertain_count,
       garbage_size, garbage_count, free_size, external_size, garbage_external_size,
       estimated_size, non_resident_size,
       tables_size, malloc_used_size, malloc_free_size, stack_size, file_size, jit_size,
       iif(rest >= 0, rest, NULL) AS unexplained_size, resident_size, shared_size
FROM (
    SELECT id AS snapshot_id, parts.*, external_size, garbage_external_size, resident_size,
           size - uncertain_size AS reachable_size, count - uncertain_count AS reachable_count,
           uncertain_size, uncertain_count, garbage_size, garbage_count,
           iif(is_whole AND heap_size >= size + garbage_size, heap_size - size - garbage_size, NULL)
               AS free_size,
           max(0, heap_size + external_size - resident_heap_size) AS non_resident_size,
           resident_size - min(heap_size + external_size, coalesce(resident_heap_size, 1 << 62))
               - coalesce(malloc_used_size + malloc_free_size, 0)
               - coalesce(tables_size + stack_size + file_size + jit_size, 0) AS rest
    FROM snapshots
    LEFT JOIN memory_parts AS parts ON parts.snapshot_id = id
    JOIN (
        SELECT coalesce(sum(count), 0) AS count, coalesce(sum(size), 0) AS size,
               coalesce(sum(uncertain_count), 0) AS uncertain_count,
               coalesce(sum(uncertain_size), 0) AS uncertain_size,
               coalesce(sum(garbage_count), 0) AS garbage_count,
               coalesce(sum(garbage_size), 0) AS garbage_size,
               coalesce(sum(external_size + garbage_external_size), 0) AS external_size,
               coalesce(sum(garbage_external_size), 0) AS garbage_external_size,
               NOT EXISTS (SELECT 1 FROM omissions
                           WHERE part = 'heap' AND message NOT GLOB 'some roots are unknown*'
                             AND message NOT GLOB 'some C memory is missing*') AS is_whole
        FROM heap_by_space
    )
)
