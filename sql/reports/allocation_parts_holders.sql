-- The holders of each site's objects. ?1 and ?2 say whether a site has a file and a line.
WITH sites AS MATERIALIZED (
    SELECT * FROM stack_sites
    WHERE stack_id IN (SELECT stack_id FROM allocation_parts)
      AND ((SELECT under FROM scope) IS NULL OR stack_id IN stacks_under))
SELECT function, iif(?1, file, NULL) AS file, iif(?2, line, NULL) AS line, kind, name, thread, exact,
       sum(samples) AS samples, sum(bytes) AS bytes, total(variance) AS variance
FROM allocation_parts AS p
JOIN sites USING (stack_id)
JOIN holders AS h ON h.snapshot_id = p.snapshot_id AND h.id = p.holder_id
GROUP BY 1, 2, 3, kind, name, thread, exact
