SELECT 'heap' IN (SELECT part FROM snapshot_parts) AS heap,
       'strings' IN (SELECT part FROM snapshot_parts
                     WHERE snapshot_id = (SELECT max(id) FROM snapshots)) AS strings
