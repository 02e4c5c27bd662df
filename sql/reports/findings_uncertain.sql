-- Counts the objects that only inexact roots hold, if they take at least 1% of the heap or of
-- memory.
SELECT uncertain AS count
FROM (SELECT sum(uncertain_count) AS uncertain, 1.0 * sum(uncertain_size) / sum(size) AS share,
             sum(size + external_size) AS whole
      FROM heap_by_space)
WHERE share >= 0.01
   OR (SELECT sum(retained_size + retained_external_size) FROM holders WHERE NOT exact) >= whole / 100.0
