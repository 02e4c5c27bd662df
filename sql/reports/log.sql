-- The last ?1 collections (all if NULL) of those that ended before ?2 (all if NULL).
-- Only ids are sorted, and the joins keep their order, so the first rows come out early.
WITH wanted AS MATERIALIZED (
    SELECT id, start_ns, stack_id FROM collections WHERE ?2 IS NULL OR end_ns < ?2
    ORDER BY start_ns DESC, id DESC LIMIT coalesce(?1, -1)
), in_order AS (
    SELECT id FROM wanted ORDER BY start_ns, id LIMIT -1 OFFSET 0
)
SELECT c.id, c.process_id, c.kind, c.cause, c.compactions, c.start_ns, c.end_ns, c.heap_before,
       c.heap_after, c.thread, c.stack_id, c.exact, c.reason, pid,
       (SELECT sum(duration_ns) FROM main.pause_events WHERE collection_id = c.id) AS pause_ns,
       (SELECT max(duration_ns) FROM main.pause_events WHERE collection_id = c.id) AS max_pause_ns,
       -- A collection's pauses may be unseen, still to come, or overwritten in the ring.
       times_are_lower_bounds OR unseen_collections > 0 OR c.end_ns IS NULL
           OR (overwritten_events + dropped_events > 0 AND (gap_events > 0 OR c.start_ns < kept_from_ns)
               AND (c.kind = 'major' OR EXISTS (
                   SELECT 1 FROM main.pause_events WHERE collection_id = c.id AND phase = 'sweeping')))
           AS pause_is_lower_bound,
       -- The first memory sample after the collection. Samples are 20 ms apart.
       (SELECT resident_size FROM main.memory_samples
        WHERE process_id = c.process_id AND taken_at <= coalesce(c.end_ns, c.start_ns) + 20000000
        ORDER BY taken_at DESC LIMIT 1) AS resident_size,
       function, file, line, via
FROM in_order
CROSS JOIN main.collections AS c ON c.id = in_order.id
CROSS JOIN main.processes ON processes.id = c.process_id
LEFT JOIN windows ON windows.process_id = c.process_id
LEFT JOIN (SELECT * FROM stack_sites WHERE stack_id IN (SELECT stack_id FROM wanted)) AS site
    ON site.stack_id = c.stack_id
