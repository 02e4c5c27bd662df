SELECT sum(recorded_ns) AS recorded_ns FROM processes
