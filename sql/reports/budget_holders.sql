-- Holders in the form of sites.
SELECT lasting_name AS function, NULL AS file, NULL AS line,
       sum(retained_size + retained_external_size) AS amount, min(name) AS label
FROM holders
GROUP BY lasting_name
