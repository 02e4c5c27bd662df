-- Where the runtime traced objects and nothing was sampled, the heap alone gives the live bytes of
-- each stack. What the stack allocated in all is unknown.
DROP VIEW temp.stack_allocations;
CREATE TEMP TABLE stack_allocations AS
SELECT stack_id AS id, process_id, stack_id, sum(samples) AS samples, NULL AS bytes,
       sum(bytes) AS live_bytes, NULL AS promoted_bytes
FROM allocation_parts
JOIN snapshots ON snapshots.id = snapshot_id
WHERE (SELECT under FROM scope) IS NULL OR stack_id IN stacks_under
GROUP BY stack_id
