SELECT sum(minor + major) AS collections,
       1.0 * sum(pause_ns) / (SELECT sum(pause_ns) FROM stack_totals) AS share
FROM stack_totals
WHERE cause = 'explicit'
GROUP BY cause
HAVING collections > 0 AND share NOTNULL
