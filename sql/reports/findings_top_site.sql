SELECT function, file, line, via, sum(figure) AS amount, sum(collections) AS collections,
       sum(inexact) AS inexact, min(exact) AS exact,
       1.0 * sum(figure) / sum(sum(figure)) OVER () AS share
FROM (SELECT *, $inner AS figure FROM gc_sites)
GROUP BY function, file, line, via HAVING amount > 0 ORDER BY amount DESC LIMIT 1
