SELECT EXISTS (SELECT 1 FROM stack_totals WHERE pauses > 0) AS pauses,
       EXISTS (SELECT 1 FROM counters) AS counters
