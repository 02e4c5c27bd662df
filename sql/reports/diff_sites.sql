-- The names leave out line numbers, which change when the program is edited.
SELECT coalesce(function, '(no stack)') || coalesce(' via ' || via, '') AS name, collections, pause_ns
FROM gc_sites
