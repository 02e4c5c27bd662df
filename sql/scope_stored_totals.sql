CREATE TEMP VIEW stack_totals AS
SELECT * FROM main.stack_totals
WHERE process_id IN chosen_processes
  AND ((SELECT under FROM scope) IS NULL OR stack_id IN stacks_under);
