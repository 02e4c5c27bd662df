#include "core_reader/ocaml/layout.h"

#include <string.h>

#define OCAML_4                                                                                    \
    .interpreter = "caml_interprete", .plugin_registrar = "caml_register_dyn_global",              \
    .external_slice_threshold = 1.0, .default_custom_minor_max_size = 8192,                        \
    .state = {.young_ptr = 8,                                                                      \
              .young_start = 48,                                                                   \
              .young_end = 56,                                                                     \
              .minor_heap_words = 80,                                                              \
              .minor_external_resources = 96,                                                      \
              .local_roots = 288,                                                                  \
              .last_exception = 256,                                                               \
              .exception_handler = 16,                                                             \
              .external_raise = 184,                                                               \
              .minor_words = 296,                                                                  \
              .promoted_words = 304,                                                               \
              .major_words = 312,                                                                  \
              .forced_major_collections = 360}

/* clang-format off */
#define STATE_OF_5_0                                                                               \
    {.young_ptr = 8, .young_start = 16, .young_end = 24, .current_stack = 32,                      \
     .exception_handler = 40, .c_stack = 56, .gc_regs = 80, .minor_tables = 88,                    \
     .allocated_words = 120, .local_roots = 160, .ephemerons = 168, .finalisers = 176,             \
     .last_exception = 208, .minor_heap_words = 264, .shared_heap = 272, .id = 280,                \
     .unique_id = 288, .local_storage = 320, .external_resources = 328,                            \
     .minor_external_resources = 336, .minor_words = 376, .promoted_words = 384,                   \
     .major_words = 392, .forced_major_collections = 408, .trap_offset = 432,                      \
     .external_raise = 456}

#define STATE_OF_5_1                                                                               \
    {.young_ptr = 8, .young_start = 16, .young_end = 24, .current_stack = 40,                      \
     .exception_handler = 48, .c_stack = 64, .gc_regs = 88, .minor_tables = 96,                    \
     .allocated_words = 128, .local_roots = 152, .ephemerons = 160, .finalisers = 168,             \
     .last_exception = 200, .minor_heap_words = 264, .shared_heap = 272, .id = 280,                \
     .unique_id = 288, .local_storage = 296, .external_resources = 304,                            \
     .minor_external_resources = 312, .minor_words = 376, .promoted_words = 384,                   \
     .major_words = 392, .forced_major_collections = 400, .trap_offset = 424,                      \
     .external_raise = 448}

#define STATE_OF_5_3                                                                               \
    {.young_ptr = 8, .young_start = 16, .young_end = 24, .current_stack = 40,                      \
     .exception_handler = 48, .c_stack = 64, .gc_regs = 88, .minor_tables = 96,                    \
     .allocated_words = 128, .local_roots = 160, .ephemerons = 168, .finalisers = 176,             \
     .last_exception = 208, .minor_heap_words = 272, .shared_heap = 280, .id = 288,                \
     .unique_id = 296, .local_storage = 304, .external_resources = 312,                            \
     .minor_external_resources = 320, .minor_words = 384, .promoted_words = 392,                   \
     .major_words = 400, .forced_major_collections = 408, .trap_offset = 432,                      \
     .external_raise = 456, .memprof = 464, .memprof_trigger = 472}

#define STATE_OF_5_4                                                                               \
    {.young_ptr = 8, .young_start = 16, .young_end = 24, .current_stack = 40,                      \
     .exception_handler = 48, .c_stack = 64, .gc_regs = 88, .minor_tables = 96,                    \
     .allocated_words = 128, .local_roots = 192, .ephemerons = 200, .finalisers = 208,             \
     .last_exception = 240, .minor_heap_words = 304, .shared_heap = 312, .id = 320,                \
     .unique_id = 328, .local_storage = 336, .external_resources = 344,                            \
     .minor_external_resources = 352, .minor_words = 416, .promoted_words = 424,                   \
     .major_words = 432, .forced_major_collections = 440, .trap_offset = 464,                      \
     .external_raise = 488, .memprof = 496, .memprof_trigger = 504}

#define STATE_OF_5_5                                                                               \
    {.young_ptr = 8, .young_start = 16, .young_end = 24, .current_stack = 40,                      \
     .exception_handler = 48, .c_stack = 64, .gc_regs = 88, .minor_tables = 96,                    \
     .allocated_words = 128, .local_roots = 192, .ephemerons = 200, .finalisers = 208,             \
     .last_exception = 240, .minor_heap_words = 304, .shared_heap = 312, .id = 320,                \
     .unique_id = 328, .local_storage = 336, .external_resources = 344,                            \
     .minor_external_resources = 352, .minor_words = 424, .promoted_words = 432,                   \
     .major_words = 440, .forced_major_collections = 448, .trap_offset = 472,                      \
     .external_raise = 496, .memprof = 504, .memprof_trigger = 512}

/* Gc.set, minor, major, full_major and compact; and MAJOR. */
#define FIRST_EVENTS [0] = EVENT_EXPLICIT, [2 ... 5] = EVENT_EXPLICIT, [6] = EVENT_MAJOR

/* The other work on the major heap: MAJOR_FINISH_MARKING, MAJOR_SLICE and MAJOR_FINISH_SWEEPING. */
static const uint8_t events_of_5_0[EVENT_NUMBERS] = {
    FIRST_EVENTS, [10] = EVENT_MINOR, [13] = EVENT_EXPLICIT, [19] = EVENT_MAJOR,
    [20] = EVENT_CYCLE_END, [21] = EVENT_PHASE_CHANGE, [24] = EVENT_MAJOR,
    [26] = EVENT_MINOR_CLEAR,
    [31] = EVENT_STW_HANDLER, [32] = EVENT_STW_LEADER, [33] = EVENT_MAJOR};
static const uint8_t events_of_5_3[EVENT_NUMBERS] = {
    FIRST_EVENTS, [11] = EVENT_MINOR, [16] = EVENT_EXPLICIT, [22] = EVENT_MAJOR,
    [23] = EVENT_CYCLE_END, [24] = EVENT_PHASE_CHANGE, [27] = EVENT_MAJOR,
    [29] = EVENT_MINOR_CLEAR,
    [34] = EVENT_STW_HANDLER, [35] = EVENT_STW_LEADER, [36] = EVENT_MAJOR};

static const uint8_t slots_of_5_0[SIZE_CLASSES] = {
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 23, 26, 29, 33, 37, 42, 47, 53, 59, 65, 73,
    81, 89, 99, 108, 118, 128};
static const uint8_t slots_of_5_2[SIZE_CLASSES] = {
    1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 17, 19, 22, 25, 28, 32, 33, 37, 42, 47, 53, 59, 65, 73,
    81, 89, 99, 108, 118, 128};

#define BEFORE_5_2                                                                                 \
    .has_domains = true, .slot_words = slots_of_5_0, .thread_trap = 104, .internal_state = 8,      \
    .orphan_function = "caml_add_orphaned_finalisers", .orphan_field = ORPHANED_FINALISERS
#define SINCE_5_1                                                                                  \
    .plugin_registrar = "caml_register_dyn_globals", .external_slice_threshold = 0.2,              \
    .default_custom_minor_max_size = 70000, .descriptors_mask = 4, .descriptors_table = 8,         \
    .forced_in_stats = 24
#define SINCE_5_2                                                                                  \
    .has_domains = true, .slot_words = slots_of_5_2, .thread_trap = 120,                           \
    .orphan_function = "caml_orphan_ephemerons", .orphan_field = ORPHANED_EPHEMERONS,              \
    .slots_end_with_pool = true, .compacts = true, .has_long_locations = true
#define SINCE_5_4                                                                                  \
    .interpreter = "caml_bytecode_interpreter", SINCE_5_1, SINCE_5_2,                              \
    .event_kinds = events_of_5_3, .internal_state = 16, .has_static_promotion = true,              \
    .leaves_ended_counters = true
/* clang-format on */

enum {
    OCAML_4_13,
    OCAML_4_14,
    OCAML_5_0,
    OCAML_5_1,
    OCAML_5_2,
    OCAML_5_3,
    OCAML_5_4,
    OCAML_5_5,
    VERSION_COUNT
};

static const struct ocaml_version versions[VERSION_COUNT] = {
    [OCAML_4_13] = {"4.13", OCAML_4, .chunk_header_size = 48},
    [OCAML_4_14] = {"4.14", OCAML_4, .chunk_header_size = 56},
    [OCAML_5_0] = {"5.0", "caml_interprete", "caml_register_dyn_global", STATE_OF_5_0, BEFORE_5_2,
                   .event_kinds = events_of_5_0, .external_slice_threshold = 1.0,
                   .default_custom_minor_max_size = 8192, .has_static_minor_count = true,
                   .has_descriptor_versions = true, .descriptors_mask = 8, .descriptors_table = 0,
                   .forced_in_stats = 32},
    [OCAML_5_1] = {"5.1", "caml_interprete", SINCE_5_1, BEFORE_5_2, .state = STATE_OF_5_1,
                   .event_kinds = events_of_5_0},
    [OCAML_5_2] = {"5.2", "caml_interprete", SINCE_5_1, SINCE_5_2, .state = STATE_OF_5_1,
                   .event_kinds = events_of_5_0, .internal_state = 8},
    [OCAML_5_3] = {"5.3", "caml_bytecode_interpreter", SINCE_5_1, SINCE_5_2, .state = STATE_OF_5_3,
                   .event_kinds = events_of_5_3, .internal_state = 8},
    [OCAML_5_4] = {"5.4", SINCE_5_4, .state = STATE_OF_5_4},
    [OCAML_5_5] = {"5.5", SINCE_5_4, .state = STATE_OF_5_5, .has_free_runs = true, .parameters = 8},
};

/* The first row whose symbols are both defined applies. `symbol` is new in the row's version. */
static const struct {
    const char *state_symbol, *symbol;
    const struct ocaml_version *version;
    const char *unsupported;
} markers[] = {
    {"caml_state", "caml_mark_roots_stw", &versions[OCAML_5_5], NULL},
    {"caml_state", "caml_ml_gc_ramp_up", &versions[OCAML_5_4], NULL},
    {"caml_state", "caml_process_pending_actions_res", &versions[OCAML_5_3], NULL},
    {"caml_state", "caml_compactions_count", &versions[OCAML_5_2], NULL},
    {"caml_state", "caml_minor_collections_count", &versions[OCAML_5_1], NULL},
    {"caml_state", "caml_minor_collection", &versions[OCAML_5_0], NULL},
    {"Caml_state", "caml_ephe_list_pure", &versions[OCAML_4_14], NULL},
    {"Caml_state", "caml_do_exit", &versions[OCAML_4_13], NULL},
    {"Caml_state", "caml_minor_collection", NULL, "4.10 to 4.12"},
    {"caml_young_ptr", "caml_minor_collection", NULL, "4.09 or earlier"},
};

const struct ocaml_version *ocaml_detect(bool (*defines)(void *program, const char *symbol),
                                         void *program, const char **unsupported)
{
    *unsupported = NULL;
    if (!defines(program, "caml_minor_collection"))
        return NULL;
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
        if (defines(program, markers[i].state_symbol) && defines(program, markers[i].symbol)) {
            *unsupported = markers[i].unsupported;
            return markers[i].version;
        }
    }
    *unsupported = "of an unknown version";
    return NULL;
}

/* Reads digits and the dot after them. Returns -1 if they are not there. */
static int take_number(const char **at, const char *end)
{
    enum { MAX_DIGITS = 3 };
    const char *start = *at;
    int number = 0;
    for (; *at < end && *at - start < MAX_DIGITS && **at >= '0' && **at <= '9'; ++*at)
        number = number * 10 + (**at - '0');
    return *at > start && *at < end && *(*at)++ == '.' ? number : -1;
}

static bool starts_with_newer_version(const char *at, const char *end)
{
    int major = take_number(&at, end);
    int minor = take_number(&at, end);
    return minor >= 0 && (major > 5 || (major == 5 && minor > LATEST_MINOR_VERSION));
}

bool ocaml_names_newer_release(const char *data, size_t size, bool is_native)
{
    static const char banner[] = "The OCaml runtime, version ";
    if (!is_native) {
        const char *found = memmem(data, size, banner, strlen(banner));
        return found && starts_with_newer_version(found + strlen(banner), data + size);
    }
    enum { STATIC_STRING = 3 << 8 | 252, COLOUR_AND_TAG = 0x3ff };
    for (size_t at = WORD; at < size; at += WORD) {
        uint64_t header;
        memcpy(&header, data + at - WORD, WORD);
        if ((header & COLOUR_AND_TAG) == STATIC_STRING &&
            starts_with_newer_version(data + at, data + size))
            return true;
    }
    return false;
}

struct unsupported_options ocaml_unsupported_options(const struct ocaml_version *version)
{
    bool has_memprof = !version->has_domains || version->state.memprof_trigger;
    return (struct unsupported_options){
        .allocations =
            has_memprof ? NULL : "OCaml 5.0 to 5.2 lack Gc.Memprof, whose hooks the recorder needs",
        .no_gc = "OCaml cannot allocate without emptying its minor heap",
        .max_pause = "OCaml sizes its slices by work, not by time"};
}

const struct ocaml_version *ocaml_version_named(const char *name)
{
    for (size_t i = 0; i < VERSION_COUNT; i++) {
        if (strcmp(versions[i].name, name) == 0)
            return &versions[i];
    }
    return NULL;
}
