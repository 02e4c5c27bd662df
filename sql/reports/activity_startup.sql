-- The first process's start lasts until its heap has nine tenths of its largest size.
WITH first AS (
    SELECT * FROM windows ORDER BY process_id LIMIT 1
), sizes AS NOT MATERIALIZED (
    SELECT id, end_ns, heap_before, heap_after FROM collections
    WHERE id BETWEEN (SELECT first_id FROM first) AND (SELECT last_id FROM first)
      AND heap_after NOTNULL
), grown AS MATERIALIZED (
    SELECT id, end_ns, (SELECT max(heap_after) FROM sizes) AS size FROM sizes
    WHERE heap_after >= 0.9 * size
    LIMIT 1
)
SELECT end_ns - from_ns AS duration_ns, size AS last_heap_size,
       (SELECT heap_before FROM sizes LIMIT 1) AS first_heap_size,
       (SELECT count(*) FROM sizes WHERE id <= grown.id) AS collections,
       (SELECT sum(duration_ns) FROM pause_events
        WHERE id BETWEEN first_id AND last_id AND start_ns < grown.end_ns AND cause IS NOT 'explicit')
           AS pause_ns
FROM first, grown
