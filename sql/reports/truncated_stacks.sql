-- Counts the collections or samples, as ?1 says, whose stacks lost their outer frames.
SELECT sum(amount)
FROM (SELECT process_id, stack_id, minor + major AS amount FROM main.stack_totals WHERE ?1 = 'collection'
      UNION ALL SELECT process_id, stack_id, samples FROM main.stack_allocations WHERE ?1 = 'sample')
WHERE process_id IN chosen_processes AND stack_id NOT IN stacks_under
  AND stack_id IN (SELECT stack_id FROM main.stack_frames WHERE function = '...')
