-- The sites of each holder, holder name, type or retainer, as ?1 says.
WITH parts AS (
    SELECT CASE ?1 WHEN 'holder' THEN holder_id
                   WHEN 'holder name' THEN (SELECT name FROM holders WHERE id = holder_id)
                   WHEN 'type' THEN type ELSE retainer END AS subject, *
    FROM allocation_parts
    WHERE subject NOTNULL),
sites AS MATERIALIZED (SELECT * FROM stack_sites WHERE stack_id IN (SELECT stack_id FROM parts))
SELECT CAST(subject AS TEXT) AS subject, function, file, line,
       sum(samples) AS samples, sum(bytes) AS bytes, total(variance) AS variance
FROM parts JOIN sites USING (stack_id)
GROUP BY subject, function, file, line
