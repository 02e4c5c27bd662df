SELECT process_id, start_ns, stack_id, duration_ns, id FROM pause_events
