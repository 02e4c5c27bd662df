-- Functions whose names differ from that of --under only by a module or class in front. Either name
-- may be the longer one: an inlined method of Crystal is recorded without its class.
WITH recorded AS (SELECT DISTINCT frame_name(function, file) AS name FROM main.stack_frames)
SELECT group_concat(name, '; ') AS names
FROM (SELECT name
      FROM recorded, scope, (VALUES ('.'), ('#'), ('::')) AS separators
      WHERE substr(name, -length(column1 || under)) = column1 || under
         OR substr(under, -length(column1 || name)) = column1 || name
      ORDER BY name
      LIMIT 5)
