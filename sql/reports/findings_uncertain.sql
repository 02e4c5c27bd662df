-- How many objects hang only from a guess, if they are a hundredth of the heap or of all memory.
SELECT uncertain AS count
FROM (SELECT sum(uncertain_count) AS uncertain, 1.0 * sum(uncertain_size) / sum(size) AS share,
             sum(size + external_size) AS whole
      FROM heap_by_space)
WHERE share >= 0.01
   OR (SELECT sum(retained_size + retained_external_size) FROM holders WHERE NOT exact) >= whole / 100.0
