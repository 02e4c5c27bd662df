-- The line with the most bytes in one column of allocation_sites, if enough samples say so.
SELECT * FROM (
    SELECT *, sum(amount) OVER () AS total
    FROM (SELECT function, file, line, sum($inner) AS amount FROM allocation_sites
          GROUP BY function, file, line)
    ORDER BY amount DESC
    LIMIT 1)
WHERE amount >= 20 * (SELECT max(interval_bytes) FROM sampling)
