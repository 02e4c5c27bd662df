-- The known allocations of reachable objects, by holder, type and stack. A core or process has no
-- rows for its objects, so there allocation_parts.c adds the figures. It also adds rows with a
-- `retainer`, which repeat these figures for what a listed object retains.
CREATE TEMP TABLE allocation_parts AS
SELECT a.snapshot_id, holder_id, type, NULL AS retainer, stack_id, count(*) AS samples,
       sum(bytes) AS bytes, total(1.0 * bytes * max(bytes - size - external_size, 0)) AS variance
FROM object_allocations AS a
CROSS JOIN objects AS o ON o.snapshot_id = a.snapshot_id AND o.address = a.address
WHERE reachable
GROUP BY a.snapshot_id, holder_id, type, stack_id
