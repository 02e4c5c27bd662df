-- Only the export of a single core can be made again.
SELECT count(*) <= 1 AND NOT EXISTS (SELECT 1 FROM processes WHERE source NOT IN ('core', 'dump'))
FROM snapshots
