-- A process that called exec is left out: its counters are those of its next program.
WITH missing AS (
    SELECT pid FROM processes
    WHERE id NOT IN (SELECT process_id FROM main.snapshots)
      AND id IN (SELECT max(id) FROM main.processes GROUP BY pid)
)
SELECT (SELECT group_concat(pid, ', ') FROM (SELECT pid FROM missing LIMIT 10))
       || iif(count(*) > 10, ' and ' || (count(*) - 10) || ' more', '') AS pids
FROM missing
