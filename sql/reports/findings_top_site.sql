-- The line with the largest figure. As in sites_merge_vias.sql, it has its commonest via.
SELECT function, file, line, commonest AS via, count(*) - 1 AS other_vias, sum(amount) AS amount,
       sum(collections) AS collections, sum(inexact) AS inexact, min(exact) AS exact,
       1.0 * sum(amount) / sum(sum(amount)) OVER () AS share
FROM (SELECT *, first_value(via) OVER (PARTITION BY function, file, line
                                       ORDER BY collections DESC, pause_ns DESC, via) AS commonest
      FROM (SELECT function, file, line, via, sum($inner) AS amount, sum(collections) AS collections,
                   sum(pause_ns) AS pause_ns, sum(inexact) AS inexact, min(exact) AS exact
            FROM gc_sites GROUP BY function, file, line, via))
GROUP BY function, file, line HAVING sum(amount) > 0 ORDER BY sum(amount) DESC LIMIT 1
