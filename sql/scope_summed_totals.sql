-- The stored totals have no times, so with a filter by time they are summed from single events.
CREATE TEMP TABLE stack_totals AS
SELECT row_number() OVER () AS id, *
FROM (
    SELECT process_id, stack_id, cause, exact,
           sum(kind = 'minor') AS minor, sum(kind = 'major') AS major,
           sum(compactions) AS compactions,
           0 AS pauses, 0 AS pause_ns, 0 AS max_pause_ns, 0 AS cpu_ns
    FROM collections
    GROUP BY process_id, stack_id, cause, exact
    UNION ALL
    -- A pause has no column `exact`, so the value comes from the stored total of its stack.
    SELECT process_id, stack_id, cause,
           (stack_id, cause) NOT IN (SELECT stack_id, cause FROM main.stack_totals
                                     WHERE NOT exact AND pauses > 0 AND stack_id NOTNULL
                                       AND cause NOTNULL) IS NOT FALSE,
           0, 0, 0, count(*), sum(duration_ns), max(duration_ns),
           iif(count(cpu_ns) = count(*), sum(cpu_ns), NULL)
    FROM pause_events
    GROUP BY process_id, stack_id, cause
)
WHERE (SELECT under FROM scope) IS NULL OR stack_id IN stacks_under;
