-- The directory that holds the most files with sites.
SELECT application_directory(file) AS directory
FROM (SELECT DISTINCT s.file
      FROM stack_sites AS s CROSS JOIN main.stack_frames AS f USING (stack_id, depth)
      WHERE NOT f.is_library)
GROUP BY directory HAVING directory NOTNULL
ORDER BY count(*) DESC, directory
LIMIT 1
