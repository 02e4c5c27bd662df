/* Describes the path from a root to an object. The heap must have the analysis of paths. */
#pragma once

#include "inspector/analysis/analysis.h"
#include "inspector/output/rows.h"

/* Sets the members "root" and "steps". */
struct error *add_path(const struct heap *heap, object_id object, json_t *path);

/* "LOG: Journal -> @quiet: Hash", without the middle of a long path. With `hides_data` it has no
 * keys of hashes. The caller frees the text. */
struct error *path_in_one_line(const struct heap *heap, object_id object, bool hides_data,
                               char **text);
