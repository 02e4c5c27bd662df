/* Shortens a path from a root for display, so that a list of a million cells is one step. */
#include "inspector/analysis/analysis.h"

enum { LEAST_ROUNDS = 3 };

/* The label of the first such reference. A guess counts only if there is no other. */
static uint32_t label_between(const struct heap *heap, object_id from, object_id to)
{
    uint32_t label = LABEL_OF_NO_REF;
    for (uint32_t ref = heap->first_ref[from]; ref < heap->first_ref[from + 1]; ref++) {
        if (heap->refs[ref] != to)
            continue;
        if (!(heap->labels[ref] & LABEL_IS_GUESS))
            return heap->labels[ref];
        label = label == LABEL_OF_NO_REF ? heap->labels[ref] : label;
    }
    return label;
}

/* The number of objects at the start of a path whose types repeat with this period, or 0. */
static size_t length_of_repeat(const struct heap *heap, const object_id *path, size_t length,
                               size_t period)
{
    size_t end = period;
    while (end < length && heap->types[path[end]] == heap->types[path[end - period]])
        end++;
    return end < LEAST_ROUNDS * period ? 0 : end / period * period;
}

bool type_is_size_class(const char *type)
{
    size_t length = strlen(type);
    return length > 2 && g_str_has_suffix(type, " B") && g_ascii_isdigit(type[length - 3]);
}

/* The run of size classes at the start of a path in which the same member links each object to the
 * next. It is empty unless the first type recurs, so that a list's owner stays a step of its own.
 */
static struct step mixed_run(const struct heap *heap, const object_id *path, size_t length)
{
    struct step step = {0};
    if (length < LEAST_MIXED_RUN || !type_is_size_class(heap_type_of(heap, path[0])))
        return step;
    uint32_t link = label_between(heap, path[0], path[1]);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool recurs = false;
    for (size_t i = 0; i < length && type_is_size_class(heap_type_of(heap, path[i])); i++) {
        if (i > 0 && label_between(heap, path[i - 1], path[i]) != link)
            break;
        bool is_new = g_hash_table_add(seen, GUINT_TO_POINTER(heap->types[path[i]]));
        if (is_new && step.period < MAX_PERIOD)
            step.objects[step.period++] = path[i];
        recurs |= i > 0 && heap->types[path[i]] == heap->types[path[0]];
        step.count++;
    }
    step.size_classes = g_hash_table_size(seen);
    return recurs && step.count >= LEAST_MIXED_RUN ? step : (struct step){0};
}

/* The container at the start of a path, with the inner parts that the path goes through. */
static struct step container_run(const struct heap *heap, const object_id *path, size_t length)
{
    struct step step = {.objects = {path[0]}, .period = 1, .count = 1};
    for (; heap->is_inside_container && step.count < length; step.count++) {
        object_id part = path[step.count];
        uint32_t label = label_between(heap, path[step.count - 1], part);
        bool is_name = label != LABEL_OF_NO_REF && label & LABEL_IS_NAME;
        const char *name = is_name ? heap->label_names->pdata[label & LABEL_NUMBER] : NULL;
        if (!heap->is_inside_container(heap_type_of(heap, path[0]), heap_type_of(heap, part), name))
            break;
        step.has_parts |= heap->types[part] != heap->types[path[0]];
    }
    return step;
}

static struct step take_step(const struct heap *heap, const object_id *path, size_t length)
{
    struct step step = {.period = 1, .count = 1, .inner_label = LABEL_OF_NO_REF};
    for (size_t period = 1; period <= MAX_PERIOD; period++) {
        size_t count = length_of_repeat(heap, path, length, period);
        if (count > step.count)
            step = (struct step){.period = period, .count = count};
    }
    memcpy(step.objects, path, step.period * sizeof *path);
    struct step mixed = mixed_run(heap, path, length);
    if (mixed.count > step.count)
        step = mixed;
    struct step container = container_run(heap, path, length);
    if (container.count > step.count)
        step = container;
    step.last = path[step.count - 1];
    for (size_t i = 1; i < step.count; i++) {
        uint32_t label = label_between(heap, path[i - 1], path[i]);
        step.has_guess |= label & LABEL_IS_GUESS;
        step.inner_label = i == 1 || label == step.inner_label ? label : LABEL_OF_NO_REF;
    }
    return step;
}

struct error *steps_to(const struct heap *heap, object_id object, GArray *steps, size_t *root)
{
    size_t length = 0;
    uint32_t link = object;
    for (; !(link & PARENT_IS_ROOT); link = heap->parents[link])
        length++;
    *root = link & ~PARENT_IS_ROOT;
    AUTO_SCRATCH object_id *path = NULL;
    TRY(SCRATCH_NEW(path, length));
    for (size_t i = length; i-- > 0; object = heap->parents[object])
        path[i] = object;

    for (size_t i = 0; i < length;) {
        struct step step = take_step(heap, path + i, length - i);
        step.label = i ? label_between(heap, path[i - 1], path[i]) : LABEL_OF_NO_REF;
        step.has_guess |= i && step.label & LABEL_IS_GUESS;
        g_array_append_val(steps, step);
        i += step.count;
    }
    return NULL;
}
