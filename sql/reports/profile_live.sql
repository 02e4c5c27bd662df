SELECT stack_id, sum(live_bytes), 1 FROM stack_allocations GROUP BY stack_id
