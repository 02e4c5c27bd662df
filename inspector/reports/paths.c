#include "inspector/reports/paths.h"

#include "core_reader/model/redaction.h"
#include "inspector/reports/heap.h"

enum { STEPS_AT_EACH_END = 4 };

static json_t *label_text(const struct heap *heap, uint32_t label)
{
    if (label == LABEL_OF_NO_REF)
        return json_null();
    if (label & LABEL_IS_NAME)
        return json_string(heap->label_names->pdata[label & LABEL_NUMBER]);
    return json_sprintf("[%u]", label & LABEL_NUMBER);
}

/* The name of a class or module, which is that of the constant that refers to it. */
static json_t *module_name(const struct heap *heap, const struct step *step)
{
    object_id object = step->objects[0];
    if (step->count > 1 || !heap->is_module || !heap->is_module(heap_type_of(heap, object)))
        return json_null();
    for (size_t i = 0; i < heap->root_count; i++) {
        const struct holder *holder = heap_holder(heap, heap->roots[i].holder);
        if (heap->roots[i].object == object && g_str_equal(holder->kind, HOLDER_CONSTANT))
            return json_string(holder->name);
    }
    return json_null();
}

static json_t *step_row(const struct heap *heap, const struct step *step)
{
    g_autoptr(GString) type = g_string_new(NULL);
    const char *separator = step->size_classes ? " or " : " > ";
    for (size_t i = 0; i < step->period; i++)
        g_string_append_printf(type, "%s%s", i ? separator : "",
                               heap_type_of(heap, step->objects[i]));
    if (step->size_classes > step->period)
        g_string_append(type, " or others");
    return json_pack(
        "{so sI ss sI sI sI so sI si so si}", "label", label_text(heap, step->label), "address",
        (json_int_t)heap_address_of(heap, step->objects[0]), "type", type->str, "retained_size",
        (json_int_t)heap_retained_size(heap, step->objects[0]), "retained_external_size",
        (json_int_t)heap_retained_external(heap, step->objects[0]), "count",
        (json_int_t)step->count, "through", label_text(heap, step->inner_label), "last_address",
        (json_int_t)heap_address_of(heap, step->last), "exact", !step->has_guess, "name",
        module_name(heap, step), "container", step->has_parts);
}

struct error *add_path(const struct heap *heap, object_id object, json_t *path)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    size_t root = 0;
    TRY(steps_to(heap, object, steps, &root));
    json_t *rows = json_array();
    for (size_t i = 0; i < steps->len; i++)
        json_array_append_new(rows, step_row(heap, &g_array_index(steps, struct step, i)));
    json_object_set_new(path, "root", holder_row(heap_holder(heap, heap->roots[root].holder)));
    json_object_set_new(path, "steps", rows);
    return NULL;
}

/* The first release stored small Integer keys like indices, so no index is shown under a Hash. */
static bool label_is_data(const struct heap *heap, const struct step *step, const char *label)
{
    object_id parent = heap->parents[step->objects[0]];
    if (step->label & LABEL_IS_NAME)
        return label_holds_data(label);
    return step->label & LABEL_IS_KEY ||
           (parent < heap->count && g_str_equal(heap_type_of(heap, parent), "Hash"));
}

static void append_step(GString *line, const struct heap *heap, const struct step *step,
                        bool hides_data)
{
    g_autoptr(json_t) row = step_row(heap, step);
    const char *label = row_text(row, "label");
    g_string_append(line, step->label == LABEL_OF_NO_REF ? ": " : " -> ");
    if (label)
        g_string_append_printf(
            line, "%s: ", hides_data && label_is_data(heap, step, label) ? UNNAMED_KEY : label);
    g_string_append(line, row_text(row, "type"));
    if (step->count > 1 && !step->has_parts)
        g_string_append_printf(line, " (%lu in a chain)", step->count);
}

struct error *path_in_one_line(const struct heap *heap, object_id object, bool hides_data,
                               char **text)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    size_t root = 0;
    TRY(steps_to(heap, object, steps, &root));
    const char *name = heap_holder(heap, heap->roots[root].holder)->name;
    GString *line = g_string_new(hides_data ? holder_without_data(name) : name);
    for (size_t i = 0; i < steps->len; i++) {
        if (i < STEPS_AT_EACH_END || steps->len - i <= STEPS_AT_EACH_END)
            append_step(line, heap, &g_array_index(steps, struct step, i), hides_data);
        else if (i == STEPS_AT_EACH_END)
            g_string_append(line, " -> ...");
    }
    *text = g_string_free(line, false);
    return NULL;
}
