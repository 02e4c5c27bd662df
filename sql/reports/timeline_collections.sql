SELECT process_id, start_ns, stack_id, kind = 'major', exact FROM collections
WHERE kind IN ('minor', 'major')
