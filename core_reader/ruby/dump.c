/* Implements struct runtime for a dump: runs the passes over it, and warns of what it lacks. */
#include "core_reader/ruby/dump.h"

#include "core_reader/model/runtime.h"

#include <inttypes.h>

/* Ruby leaves out the object that it writes the dump to. */
enum { EXPECTED_MISSING = 1, MAX_COUNTED_MISSING = 1000 };

#define PARTIAL_ANSWER "Objects that no known root reaches are listed under " UNKNOWN_ROOT "."

struct dump_program {
    struct program program; /* first, so that the two pointers convert */
    struct input *input;
    struct dump dump; /* kept after the snapshot only for read_string */
};

static void dump_clear(struct dump *dump)
{
    void *arrays[] = {&dump->objects, &dump->order, &dump->refs, &dump->supers, &dump->texts};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        scratch_clear(arrays[i]);
    g_clear_pointer(&dump->heap, heap_destroy);
    g_clear_pointer(&dump->roots, g_array_unref);
    g_clear_pointer(&dump->shapes, g_hash_table_unref);
    g_clear_pointer(&dump->missing, g_hash_table_unref);
    dump->count = 0;
}

object_id dump_find(struct dump *dump, address at)
{
    object_id object = heap_find(dump->heap, at);
    if (object == NO_OBJECT && at && g_hash_table_size(dump->missing) < MAX_COUNTED_MISSING)
        g_hash_table_add(dump->missing, GSIZE_TO_POINTER(at));
    return object;
}

static int compare_lines(const void *one, const void *other, void *context)
{
    const struct dumped *objects = context;
    const struct dumped *a = &objects[*(const uint32_t *)one];
    const struct dumped *b = &objects[*(const uint32_t *)other];
    return a->at != b->at ? (a->at > b->at) - (a->at < b->at) : (a > b) - (a < b);
}

/* Adds the objects by address. Of several lines for one address, the first counts. */
static struct error *add_objects(struct dump *dump, uint64_t *repeats)
{
    struct heap *heap = dump->heap;
    TRY(SCRATCH_NEW(dump->order, dump->count));
    for (uint32_t i = 0; i < dump->count; i++)
        dump->order[i] = i;
    qsort_r(dump->order, dump->count, sizeof *dump->order, compare_lines, dump->objects);
    for (size_t i = 0; i < dump->count; i++) {
        const struct dumped *object = &dump->objects[dump->order[i]];
        if (heap->count && heap_address_of(heap, heap->count - 1) == object->at)
            continue;
        dump->order[heap->count] = dump->order[i];
        uint8_t flags = (object->type >= T_ZOMBIE ? OBJECT_IS_DEAD : 0) |
                        (object->flags & DUMPED_IS_OLD ? 0 : OBJECT_IS_YOUNG);
        TRY(heap_add_object(heap, object->at, object->slot_size / HEAP_UNIT, 0, flags));
    }
    *repeats = dump->count - heap->count;
    dump->count = heap->count;
    return heap_end_objects(heap);
}

/* Why live objects may look unreachable, or NULL. */
static struct error *check_complete(const struct dump *dump)
{
    unsigned missing = g_hash_table_size(dump->missing);
    if (dump->is_cut_short)
        return error_advise(error_new("the dump is cut short after %zu objects.", dump->count),
                            PARTIAL_ANSWER " Copy the file again, or write another dump.");
    if (dump->roots->len == 0)
        return error_advise(
            error_new("the dump has no roots, as when it is written with `since:`."),
            PARTIAL_ANSWER " A whole dump has their holders and class names.");
    if (missing <= EXPECTED_MISSING)
        return NULL;
    return error_advise(error_new("the dump refers to %s%u objects that it lacks: it has lost "
                                  "lines, or other threads ran while it was written.",
                                  missing == MAX_COUNTED_MISSING ? "at least " : "", missing),
                        PARTIAL_ANSWER);
}

static void add_warnings(const struct dump *dump, uint64_t repeats, struct snapshot *snapshot)
{
    struct error *error = check_complete(dump);
    dump->heap->lacks_roots = error || dump->skipped_lines || repeats;
    snapshot_warn(snapshot, SNAPSHOT_HEAP, error);
    if (dump->skipped_lines)
        snapshot_warn(snapshot, SNAPSHOT_HEAP,
                      error_new("%" PRIu64 " malformed line%s of the dump %s skipped, in whole or "
                                "in part. The first is line %" PRIu64 ".",
                                dump->skipped_lines, dump->skipped_lines > 1 ? "s" : "",
                                dump->skipped_lines > 1 ? "were" : "was",
                                dump->first_skipped_line));
    if (repeats)
        snapshot_warn(snapshot, SNAPSHOT_HEAP,
                      error_new("%" PRIu64 " of the dump's lines repeat an earlier line's address, "
                                "and were skipped.",
                                repeats));
    if (dump->next_dump_line)
        snapshot_warn(
            snapshot, SNAPSHOT_HEAP,
            error_advise(error_new("another dump starts at line %" PRIu64 ", and was not read.",
                                   dump->next_dump_line),
                         "Give each dump a file of its own."));
}

static size_t text_limit_for(unsigned parts)
{
    if (parts & SNAPSHOT_STRINGS)
        return MAX_STRING_SIZE;
    return parts & SNAPSHOT_PATHS && parts & SNAPSHOT_PROGRAM_DATA ? MAX_KEY_SIZE : 0;
}

static struct error *read_dump(struct program *program, unsigned parts, struct snapshot *snapshot)
{
    struct input *input = ((struct dump_program *)program)->input;
    struct dump *dump = &((struct dump_program *)program)->dump;
    *dump = (struct dump){
        .heap = heap_create(parts & SNAPSHOT_PATHS),
        .text_limit = text_limit_for(parts),
        .keeps_program_data = parts & SNAPSHOT_PROGRAM_DATA,
        .roots = g_array_new(false, false, sizeof(struct dumped_roots)),
        .shapes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .missing = g_hash_table_new(NULL, NULL),
    };
    TRY(dump_parse(dump, input));
    if (dump->count == 0)
        return error_advise(
            error_new("%s starts like a heap dump, but has no objects.", input->name),
            "Give the whole file as ObjectSpace.dump_all wrote it, with one object "
            "on each line.");
    uint64_t repeats = 0;
    TRY(add_objects(dump, &repeats));
    TRY(dump_name_types(dump));
    TRY(dump_add_roots(dump));
    TRY(dump_add_references(dump));
    heap_end_refs(dump->heap);
    add_warnings(dump, repeats, snapshot);
    snapshot->taken_at = input->modified_at;
    snapshot->heap = g_steal_pointer(&dump->heap);
    scratch_clear(&dump->refs);
    if (!(parts & SNAPSHOT_STRINGS))
        dump_clear(dump);
    return NULL;
}

/* A dump has the contents of only those strings that are ASCII and share no buffer. */
static struct error *read_string(struct program *program, address object, size_t limit,
                                 GString *text, int64_t *length)
{
    const struct dump *dump = &((struct dump_program *)program)->dump;
    object_id low = 0;
    for (object_id high = (object_id)dump->count; low < high;) {
        object_id middle = low + (high - low) / 2;
        if (dumped_of(dump, middle)->at < object)
            low = middle + 1;
        else
            high = middle;
    }
    const struct dumped *string = low < dump->count ? dumped_of(dump, low) : NULL;
    if (string && string->at == object && string->type == T_STRING &&
        string->flags & DUMPED_HAS_TEXT) {
        g_string_append_len(g_string_truncate(text, 0), dump->texts + string->text,
                            (gssize)MIN(string->length, MIN(limit, dump->text_limit)));
        *length = string->length;
    }
    return NULL;
}

static void close_dump(struct program *program)
{
    dump_clear(&((struct dump_program *)program)->dump);
    g_free(program);
}

struct error *ruby_open_dump(struct input *input, struct program **program)
{
    static const struct runtime reader = {
        .name = "ruby", .close = close_dump, .read = read_dump, .read_string = read_string};
    if (!dump_is_recognised(input))
        return NULL;
    struct dump_program *opened = g_new0(struct dump_program, 1);
    opened->program = (struct program){.runtime = &reader, .process.runtime = reader.name};
    opened->input = input;
    *program = &opened->program;
    return NULL;
}
