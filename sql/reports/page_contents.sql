SELECT EXISTS (SELECT 1 FROM stack_totals WHERE pauses > 0) AS pauses,
       EXISTS (SELECT 1 FROM stack_totals WHERE minor + major > 0) AS collections,
       EXISTS (SELECT 1 FROM main.snapshots WHERE process_id IN chosen_processes
               AND id IN (SELECT snapshot_id FROM main.counters)) AS counters,
       EXISTS (SELECT 1 FROM snapshots AS chosen
               JOIN main.snapshots AS s ON s.process_id = chosen.process_id AND s.id < chosen.id
               WHERE EXISTS (SELECT 1 FROM main.holders WHERE snapshot_id = s.id)) AS earlier_heap
