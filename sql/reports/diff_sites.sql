-- Without lines, which a fix moves.
SELECT coalesce(function, '(no stack)') || coalesce(' via ' || via, '') AS name, collections, pause_ns
FROM gc_sites
