-- Each row is an event of Chrome's Trace Event Format. Its times are microseconds since ?1.
WITH sites AS MATERIALIZED (
    SELECT stack_id, function || coalesce(' (' || file || coalesce(':' || line, '') || ')', '')
                              || coalesce(' via ' || via, '') AS site
    FROM stack_sites
), histories AS MATERIALIZED (
    SELECT id AS process_id, coalesce(pid, id) AS pid, command, started_at + recorded_ns AS ended_at
    FROM processes
    WHERE started_at IS NOT NULL
), ends (is_end) AS (VALUES (0), (1))

SELECT json_object('name', 'process_name', 'ph', 'M', 'pid', pid, 'tid', pid,
                   'args', json_object('name', coalesce(command, '')))
FROM histories

UNION ALL
SELECT iif(site IS NULL, event, json_insert(event, '$.sf', stack_id || ':0'))
FROM (
    SELECT stack_id, site,
           json_object('name', coalesce(phase, 'pause'), 'cat', 'pause', 'ph', 'X',
                       'ts', (start_ns - ?1) / 1e3, 'dur', duration_ns / 1e3,
                       'pid', pid, 'tid', coalesce(thread, pid),
                       'args', json_object('site', site, 'cause', cause)) AS event
    FROM pause_events CROSS JOIN histories USING (process_id) LEFT JOIN sites USING (stack_id)
)

-- A collection can outlast many pauses, on any thread, so it is asynchronous.
UNION ALL
SELECT json_object('name', kind || ' collection', 'cat', 'collection', 'ph', iif(is_end, 'e', 'b'),
                   'ts', (iif(is_end, max(coalesce(end_ns, ended_at), start_ns), start_ns) - ?1) / 1e3,
                   'pid', pid, 'tid', coalesce(thread, pid),
                   'id2', json_object('local', printf('0x%x', id)),
                   'args', json(iif(is_end,
                       json_object('heap_after', heap_after, 'finished', end_ns NOTNULL),
                       json_object('site', site, 'exact', exact, 'cause', cause,
                                   'heap_before', heap_before))))
FROM collections CROSS JOIN histories USING (process_id) LEFT JOIN sites USING (stack_id)
CROSS JOIN ends

UNION ALL
SELECT json_object('name', series, 'ph', 'C', 'ts', (at_ns - ?1) / 1e3, 'pid', pid, 'tid', pid,
                   'args', json_object('bytes', size))
FROM memory_over_time CROSS JOIN histories USING (process_id)
