-- Replaces the view stack_sites with a table of its rows.
CREATE TEMP TABLE stored_sites (stack_id INTEGER PRIMARY KEY, depth, function, file, line, via);
INSERT INTO stored_sites SELECT * FROM stack_sites;
DROP VIEW temp.stack_sites;
CREATE TEMP VIEW stack_sites AS SELECT * FROM stored_sites;
