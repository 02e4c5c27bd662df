SELECT function, file, line, sum(bytes) AS bytes, 1.0 * sum(bytes) / sum(sum(bytes)) OVER () AS share
FROM allocation_sites
GROUP BY function, file, line
ORDER BY 4 DESC
LIMIT 1
