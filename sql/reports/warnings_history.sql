-- The warnings about each history, except those that match the glob ?1.
SELECT pid, message FROM warnings JOIN processes ON id = process_id WHERE NOT message GLOB ?1
UNION ALL
SELECT pid, 'the runtime counted ' || unseen_collections || ' more collection'
            || iif(unseen_collections = 1, '', 's') || ' than the recorder saw, so the figures are too low.'
FROM processes WHERE unseen_collections > 0
