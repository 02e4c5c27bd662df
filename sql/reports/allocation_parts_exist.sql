SELECT count(*) FROM temp.sqlite_schema WHERE name = 'allocation_parts'
