-- Gives each line of sites_by_line.sql one row, with the via that has the most collections.
SELECT function, file, line, commonest AS via, count(*) - 1 AS other_vias,
       sum(collections) AS collections, sum(minor) AS minor, sum(major) AS major,
       sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns, sum(inexact) AS inexact,
       min(exact) AS exact
FROM (SELECT *, first_value(via) OVER (PARTITION BY function, file, line
                                       ORDER BY collections DESC, pause_ns DESC, via) AS commonest
      FROM ($inner))
GROUP BY function, file, line
