SELECT stack_id, sum(bytes), 1 FROM stack_allocations GROUP BY stack_id
