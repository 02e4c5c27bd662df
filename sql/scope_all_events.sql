-- Replaces two views of scope.sql if nothing is filtered, since their tests double a scan's time.
DROP VIEW temp.pause_events;
DROP VIEW temp.collections;
CREATE TEMP VIEW pause_events AS SELECT * FROM main.pause_events;
CREATE TEMP VIEW collections AS SELECT * FROM main.collections;
