/* Writes a profile's tree for the page, without the lightest nodes if it is too large. */
#pragma once

#include "inspector/exports/page.h"

struct tree_limit {
    size_t bytes;
    const char *rest_name; /* of the node that stands for the children that are left out */
};

/* Returns {files, frames: [[function, is_library, file, line]], nodes: [[parent, frame]]}. The root
 * comes first, and a node after its parent. Frame 0 is the root's, and frame 1 has the rest_name.
 * No node may outweigh its parent. Sets places[node] to the index that stands for a profile's node.
 */
json_t *page_tree(const struct page *page, const struct profile *profile, const double *weights,
                  struct tree_limit limit, uint32_t *places);
