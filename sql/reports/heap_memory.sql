-- free_size is known only if the whole heap was read, since unread objects also take room.
SELECT id AS snapshot_id,
       size - uncertain_size AS reachable_size, count - uncertain_count AS reachable_count,
       uncertain_size, uncertain_count, garbage_size, garbage_count,
       iif(is_whole AND heap_size >= size + garbage_size, heap_size - size - garbage_size, NULL)
           AS free_size,
       external_size,
       iif(resident_size >= heap_size + external_size, resident_size - heap_size - external_size,
           NULL) AS unexplained_size,
       resident_size
FROM snapshots, (
    SELECT sum(count) AS count, sum(size) AS size,
           sum(uncertain_count) AS uncertain_count, sum(uncertain_size) AS uncertain_size,
           sum(garbage_count) AS garbage_count, sum(garbage_size) AS garbage_size,
           sum(external_size + garbage_external_size) AS external_size,
           NOT EXISTS (SELECT 1 FROM omissions WHERE part = 'heap') AS is_whole
    FROM heap_by_space
)
