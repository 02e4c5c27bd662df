WITH ranked AS MATERIALIZED ($inner) SELECT * FROM ranked ORDER BY pause_ns DESC, collections DESC
