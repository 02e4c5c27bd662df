SELECT (SELECT count(*) FROM collections) AS collections,
       (SELECT count(*) FROM pause_events) AS pauses
