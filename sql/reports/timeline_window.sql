-- The period that single events cover in any process.
SELECT min(from_ns) AS from_ns, max(to_ns) - min(from_ns) AS length FROM windows
