/* Writes a profile as folded stacks, the input of flame graph tools. */
#include "inspector/exports/formats.h"

/* The format has no quoting. A semicolon would end the frame, and a number after a space at its end
 * would be read as the first amount of a differential graph. */
static char *folded_name(const struct profile *profile, uint32_t frame)
{
    g_autofree char *plain = profile_frame_name(profile, frame);
    GString *name = g_string_new(*plain ? plain : "?");
    g_string_replace(name, ";", "\\x3b", 0);
    char *space = strrchr(name->str, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    return g_string_free(name, false);
}

void folded_write(gzFile file, const struct profile *profile)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t frame = 0; frame < profile->frames->len; frame++)
        g_ptr_array_add(names, folded_name(profile, frame));

    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (uint32_t leaf = 0; leaf < profile->nodes->len; leaf++) {
        const struct profile_node *node = profile_node(profile, leaf);
        uint64_t amount = node->amount;
        if (amount == 0)
            continue;
        g_ptr_array_set_size(path, (int)node->depth);
        for (; node->depth > 0; node = profile_node(profile, node->parent))
            path->pdata[node->depth - 1] = names->pdata[node->frame];
        for (size_t i = 0; i < path->len; i++) {
            gzputs(file, path->pdata[i]);
            gzputc(file, i + 1 < path->len ? ';' : ' ');
        }
        gzprintf(file, "%lu\n", amount);
    }
}
