-- What all chosen processes took of the machine. The peak is that of the largest process.
SELECT count(*) AS processes, sum(recorded_ns) AS recorded_ns,
       iif(count(cpu_ns) = count(*), sum(cpu_ns), NULL) AS process_cpu_ns,
       max(is_cut) AS process_cpu_is_estimate,
       max(peak_resident_size) AS peak_resident_size
FROM process_costs
