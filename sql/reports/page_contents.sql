SELECT EXISTS (SELECT 1 FROM stack_totals WHERE pauses > 0) AS pauses,
       EXISTS (SELECT 1 FROM main.snapshots WHERE process_id IN chosen_processes
               AND id IN (SELECT snapshot_id FROM main.counters)) AS counters
