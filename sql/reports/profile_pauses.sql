SELECT stack_id, sum(pause_ns), 1 FROM stack_totals GROUP BY stack_id
