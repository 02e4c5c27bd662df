-- For each kind of cause, its totals and the line that started most of its collections. Explicit
-- collections differ greatly in length, so for those it is the line that paused longest.
WITH vias AS (
    SELECT iif(cause IN ('explicit', 'external'), cause, 'other') AS kind, function, file, line, via,
           sum(minor + major) AS collections, sum(pause_ns) AS pause_ns,
           sum(iif(exact, 0, minor + major)) AS inexact
    FROM stack_totals LEFT JOIN stack_sites USING (stack_id)
    GROUP BY kind, function, file, line, via
), lines AS (
    SELECT kind, function, file, line, via, max(collections), sum(collections) AS amount,
           sum(pause_ns) AS own_pause_ns, 2 * sum(inexact) <= sum(collections) AS exact
    FROM vias
    GROUP BY kind, function, file, line
)
SELECT kind, function, file, line, via, exact, amount,
       max(iif(kind = 'explicit', own_pause_ns, amount)),
       sum(amount) AS collections, sum(own_pause_ns) AS pause_ns
FROM lines
GROUP BY kind
