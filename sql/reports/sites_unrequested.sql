SELECT sum(minor + major) FROM stack_totals WHERE cause IS NOT 'explicit'
