-- The warnings about each history, except those that match the glob ?1.
SELECT pid, message FROM warnings JOIN processes ON id = process_id WHERE NOT message GLOB ?1
UNION ALL
SELECT pid, printf('the runtime counted %d more collection%s than the recorder saw, so the figures'
                   || ' are too low.', unseen_collections, iif(unseen_collections = 1, '', 's'))
FROM processes WHERE unseen_collections > 0
