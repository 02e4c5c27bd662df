-- The first release had two longer names for the unknown root.
SELECT replace(replace(replace(lasting_name,
           'a root that gcwhy cannot find, or nothing', '(unknown root)'),
           'the host''s own mark procedures or roots, at the last collection', '(unknown root)'),
           '(unknown root) and (unknown root)', '(unknown root)')
           || iif(exact, '', ' [uncertain]') AS name,
       lasting_name, kind, exact, address,
       -- The name to show, where it says more than the lasting name.
       CASE
           -- OCaml's build files give a field its name in the source.
           WHEN exact AND lasting_name GLOB '* field [0-9]*' AND name NOT GLOB '* field [0-9]*'
               AND name NOT GLOB '*:[0-9]*' THEN name
           WHEN name GLOB '* (unnamed globals)*' AND name NOT GLOB '*:[0-9]*'
               THEN name || iif(exact, '', ' [uncertain]')
       END AS source_name,
       (SELECT runtime = 'boehm' FROM snapshots JOIN processes ON processes.id = process_id)
           AS may_name_members,
       retained_size + retained_external_size AS size, retained_count AS count,
       coalesce(part, 0) AS uncertain_size,
       retained_size + retained_external_size - coalesce(part, 0) AS certain_size, id
FROM holders
LEFT JOIN (SELECT holder_id AS id, sum(size) AS part FROM uncertain_parts GROUP BY id) USING (id)
