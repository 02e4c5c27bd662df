-- Counts the collections or samples, as ?1 says, whose stacks lost their outer frames.
SELECT sum(amount)
FROM (SELECT process_id, stack_id, minor + major AS amount, 'collection' AS unit
      FROM main.stack_totals
      UNION ALL SELECT process_id, stack_id, samples, 'sample' FROM main.stack_allocations)
WHERE unit = ?1 AND process_id IN chosen_processes AND stack_id NOT IN stacks_under
  AND stack_id IN (SELECT stack_id FROM main.stack_frames WHERE function = '...')
