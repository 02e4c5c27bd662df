SELECT process_id, at_ns, series = 'resident', size FROM memory_over_time
