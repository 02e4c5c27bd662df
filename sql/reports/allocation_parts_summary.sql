-- Allocations that the runtime has traced are exact, and their stacks have one frame.
SELECT count(*) > 0 AS is_known, total(variance) > 0 AS is_estimate,
       total(variance) = 0
           AND total(EXISTS (SELECT 1 FROM main.stack_frames AS f
                             WHERE f.stack_id = allocation_parts.stack_id AND depth = 1)) = 0
           AS is_traced,
       total(bytes) AS bytes, total(variance) AS variance,
       (SELECT total(size + external_size) FROM heap_by_space) AS reachable_size
FROM allocation_parts
WHERE retainer IS NULL
