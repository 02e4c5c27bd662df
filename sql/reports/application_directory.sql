-- The directory that holds the most files with sites.
SELECT application_directory(function, file) AS directory
FROM (SELECT s.function, s.file
      FROM stack_sites AS s CROSS JOIN stack_frames AS f USING (stack_id, depth)
      WHERE NOT f.is_library GROUP BY s.file)
GROUP BY directory HAVING directory NOTNULL
ORDER BY count(*) DESC, directory
LIMIT 1
