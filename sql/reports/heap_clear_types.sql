DROP VIEW temp.heap_by_type;
CREATE TEMP TABLE heap_by_type AS SELECT * FROM main.heap_by_type LIMIT 0
