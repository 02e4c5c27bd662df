WITH ranked AS MATERIALIZED ($inner) SELECT * FROM ranked ORDER BY collections DESC, pause_ns DESC
