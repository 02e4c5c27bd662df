SELECT coalesce(sum(samples), 0) AS samples, iif(count(*), sum(bytes), 0) AS bytes,
       sum(live_bytes) AS live_bytes, sum(promoted_bytes) AS promoted_bytes,
       (SELECT max(interval_bytes) FROM sampling) AS interval_bytes,
       (SELECT max(interval_bytes) > 1 FROM sampling) AS is_estimate
FROM stack_allocations
