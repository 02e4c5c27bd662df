-- Makes every function of a stack a site, once per stack, for allocs_by_function.sql to add up.
WITH allocation_sites AS (
    SELECT a.*, f.function, NULL AS file
    FROM stack_allocations AS a
    JOIN (SELECT DISTINCT stack_id, function FROM stack_frames
          WHERE function <> '...' AND stack_id IN (SELECT stack_id FROM stack_allocations)) AS f
        ON f.stack_id = a.stack_id
)
$inner
