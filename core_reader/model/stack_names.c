#include "core_reader/model/stack_names.h"

struct stack_names {
    const struct ring_reader *ring;
    const struct runtime *runtime;
    struct target *plugins;
    void *namer;                /* NULL where the ring has the names */
    void *plugin_namer;         /* NULL until a frame is in a library from dlopen */
    GHashTable *frames_of_word; /* word → GArray of struct frame */
    GHashTable *id_of_frames;   /* GArray of struct frame → id */
};

static guint frames_hash(gconstpointer key)
{
    const GArray *frames = key;
    uint64_t hash = 0;
    for (size_t i = 0; i < frames->len; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);
        hash = ring_mix(hash, (uintptr_t)frame->function + (uint64_t)frame->line);
    }
    return (guint)hash;
}

static gboolean frames_equal(gconstpointer one, gconstpointer other)
{
    const GArray *left = one;
    const GArray *right = other;
    for (size_t i = 0; i < left->len && left->len == right->len; i++) {
        const struct frame *a = &g_array_index(left, struct frame, i);
        const struct frame *b = &g_array_index(right, struct frame, i);
        if (a->function != b->function || a->file != b->file || a->line != b->line)
            return false;
    }
    return left->len == right->len;
}

struct error *stack_names_create(const struct ring_reader *ring, struct target *target,
                                 struct target *plugins, const struct process *process,
                                 const struct recorded_file *script, struct stack_names **names)
{
    const struct runtime *runtime = runtime_named(process->runtime);
    bool needs_namer = !(ring->header.flags & RING_FRAMES_ARE_NAMED);
    if (!runtime || (needs_namer && !runtime->namer_create))
        return error_advise(
            error_new("the recorded history is from a runtime that this gcwhy does not know: %s.",
                      process->runtime),
            "Read it with the gcwhy that recorded it, or a later one.");
    void *namer = NULL;
    if (needs_namer)
        TRY(runtime->namer_create(target, process, script, &namer));
    *names = g_new(struct stack_names, 1);
    **names = (struct stack_names){
        .ring = ring,
        .runtime = runtime,
        .plugins = plugins,
        .namer = namer,
        .frames_of_word = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .id_of_frames =
            g_hash_table_new_full(frames_hash, frames_equal, (GDestroyNotify)g_array_unref, NULL),
    };
    return NULL;
}

void stack_names_preload(struct stack_names *names, const struct process *process)
{
    if (names->namer && names->runtime->namer_preload)
        names->runtime->namer_preload(names->namer, process);
}

void stack_names_destroy(struct stack_names *names)
{
    if (names->namer)
        names->runtime->namer_destroy(names->namer);
    if (names->plugin_namer)
        names->runtime->namer_destroy(names->plugin_namer);
    g_hash_table_unref(names->frames_of_word);
    g_hash_table_unref(names->id_of_frames);
    g_free(names);
}

/* Appends a frame whose names are in the ring, or on an error a placeholder. */
static struct error *read_named_frame(const struct ring_reader *ring, uint64_t word, GArray *frames)
{
    struct ring_frame frame = {0};
    struct error *error = word ? ring_reader_copy(ring, word, &frame, sizeof frame) : NULL;
    const char *function = ring_reader_intern(ring, frame.function);
    if (word && !error && !function)
        error =
            error_new("the recorder's ring buffer is damaged: the names of some frames are gone.");
    frames_append(frames, (struct frame){.function = function ?: "(frame not kept)",
                                         .file = ring_reader_intern(ring, frame.file),
                                         .line = frame.line,
                                         .is_library = frame.is_library});
    return error;
}

/* Only runtimes with native stacks have plugins, and their namers need no more than a target. */
static void *namer_for(struct stack_names *names, uint64_t word)
{
    if (!names->runtime->name_entry || word < RING_PLUGINS_START)
        return names->namer;
    if (!names->plugin_namer) /* if this fails, the frame gets a placeholder */
        error_ignore(
            names->runtime->namer_create(names->plugins, NULL, NULL, &names->plugin_namer));
    return names->plugin_namer;
}

static void name_missing_plugin(const struct ring_reader *ring, uint64_t word, GArray *frames)
{
    uint32_t record = ring_plugin_record(word);
    g_autofree char *path =
        record ? ring_reader_text(ring, record + sizeof(struct ring_file), PATH_MAX) : NULL;
    g_autofree char *file = g_path_get_basename(path ?: "(plugin)");
    g_autofree char *name = g_strdup_printf("%s+0x%x", file, (uint32_t)word);
    frames_append(frames, (struct frame){name});
}

static struct error *name_word(struct stack_names *names, uint64_t word, GArray *frames)
{
    void *namer = namer_for(names, word);
    if (!namer)
        return read_named_frame(names->ring, word, frames);
    if (namer == names->namer || target_mapping_at(names->plugins, word))
        return names->runtime->name_frame(namer, word, frames);
    name_missing_plugin(names->ring, word, frames);
    return NULL;
}

/* Appends one frame for the call into the collector, and returns how many words it replaces. */
static size_t append_entry(struct stack_names *names, const uint64_t *words, size_t count,
                           GArray *frames)
{
    const struct runtime *runtime = names->runtime;
    if (!runtime->name_entry || !names->namer)
        return 0;
    size_t inner = 0;
    while (inner < count && words[inner] != RING_GAP &&
           runtime->is_collector_frame(names->namer, words[inner]))
        inner++;
    uint64_t caller = inner < count && words[inner] != RING_GAP ? words[inner] : 0;
    runtime->name_entry(names->namer, inner ? words[inner - 1] : 0, namer_for(names, caller),
                        caller, frames);
    return inner;
}

static struct error *append_word(struct stack_names *names, uint64_t word, GArray *frames)
{
    struct error *error = NULL;
    GArray *named = g_hash_table_lookup(names->frames_of_word, GSIZE_TO_POINTER(word));
    if (!named) {
        named = frames_create();
        error = name_word(names, word, named);
        g_hash_table_insert(names->frames_of_word, GSIZE_TO_POINTER(word), named);
    }
    g_array_append_vals(frames, named->data, named->len);
    return error;
}

struct error *stack_names_fill(struct stack_names *names, const struct ring_stack *stack,
                               const GArray *words, GArray *frames)
{
    struct error *first_error = NULL;
    if (stack->primitive[0])
        frames_append(frames, (struct frame){.function = stack->primitive, .is_library = true});
    const uint64_t *all = (const uint64_t *)(void *)words->data;
    for (size_t i = append_entry(names, all, words->len, frames); i < words->len; i++) {
        if (all[i] == RING_GAP)
            frames_append_ellipsis(frames);
        else
            error_keep_first(&first_error, append_word(names, all[i], frames));
    }
    if (frames->len == 0)
        frames_append(frames,
                      (struct frame){.function = stack->is_cut ? "(stack not kept)" : "(runtime)",
                                     .is_library = true});
    else if (stack->is_cut)
        frames_append_ellipsis(frames);
    return first_error;
}

struct error *stack_names_add(struct stack_names *names, const struct ring_stack *stack,
                              const GArray *words, GArray *new_stacks, int64_t *id)
{
    g_autoptr(GArray) frames = frames_create();
    struct error *error = stack_names_fill(names, stack, words, frames);
    *id = GPOINTER_TO_INT(g_hash_table_lookup(names->id_of_frames, frames));
    if (!*id) {
        *id = g_hash_table_size(names->id_of_frames) + 1;
        g_hash_table_insert(names->id_of_frames, g_array_ref(frames), GINT_TO_POINTER(*id));
        struct stack named = {.id = *id, .frames = frames};
        g_array_append_val(new_stacks, named);
    }
    return error;
}
