SELECT stack_id, sum(minor + major), exact FROM stack_totals GROUP BY stack_id, exact
