SELECT json_extract(ranks, '$[0]') AS p50_ns, json_extract(ranks, '$[1]') AS p90_ns,
       json_extract(ranks, '$[2]') AS p99_ns, json_extract(ranks, '$[3]') AS p999_ns
FROM (SELECT percentiles(duration_ns) AS ranks FROM pause_events
      WHERE (SELECT under FROM scope) IS NULL OR stack_id IN stacks_under)
