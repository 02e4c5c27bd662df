SELECT ? AS file, 'sqlite' AS format, (SELECT count(*) FROM snapshots) AS snapshots,
       (SELECT sum(count + garbage_count) FROM heap_by_space
        WHERE snapshot_id = (SELECT max(id) FROM snapshots)) AS objects,
       (SELECT count(*) FROM collections) AS collections,
       (SELECT count(*) FROM pause_events) AS pauses,
       (SELECT count(started_at) FROM processes) AS histories
