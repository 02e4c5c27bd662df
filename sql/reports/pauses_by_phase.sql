SELECT phase, sum(pauses) AS pauses, sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns
FROM pause_groups
GROUP BY phase
ORDER BY pause_ns DESC, phase
