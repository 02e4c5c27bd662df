-- The process whose resident memory grew most in the second half of its history.
WITH marks AS (
    SELECT process_id, quarter, (to_ns - from_ns) / 2 AS duration_ns,
           (SELECT resident_size FROM main.memory_samples AS m
            WHERE m.process_id = w.process_id AND taken_at <= from_ns + (to_ns - from_ns) / 4 * quarter
            ORDER BY taken_at DESC LIMIT 1) AS size
    FROM windows AS w, (SELECT 2 AS quarter UNION ALL SELECT 3 UNION ALL SELECT 4)
)
SELECT pid, duration_ns, sum(iif(quarter = 2, size, 0)) AS first_size,
       sum(iif(quarter = 3, size, 0)) AS middle_size, sum(iif(quarter = 4, size, 0)) AS last_size
FROM marks JOIN processes ON id = process_id
GROUP BY process_id
HAVING count(size) = 3
ORDER BY last_size - first_size DESC
LIMIT 1
