#include "core_reader/ocaml/layout.h"

#include <string.h>

#define STATE_OF_OCAML_4                                                                           \
    {                                                                                              \
        .young_ptr = 8, .young_start = 48, .young_end = 56, .minor_heap_words = 80,                \
        .minor_external_resources = 96, .local_roots = 288, .last_exception = 256,                 \
        .minor_words = 296, .promoted_words = 304, .major_words = 312,                             \
        .forced_major_collections = 360                                                            \
    }

enum { OCAML_4_13, OCAML_4_14, OCAML_5_3, VERSION_COUNT };

static const struct ocaml_version versions[VERSION_COUNT] = {
    [OCAML_4_13] = {.name = "4.13",
                    .state = STATE_OF_OCAML_4,
                    .chunk_header_size = 48,
                    .external_slice_threshold = 1.0,
                    .interpreter = "caml_interprete"},
    [OCAML_4_14] = {.name = "4.14",
                    .state = STATE_OF_OCAML_4,
                    .chunk_header_size = 56,
                    .external_slice_threshold = 1.0,
                    .interpreter = "caml_interprete"},
    [OCAML_5_3] = {.name = "5.3",
                   .has_domains = true,
                   .state = {.young_ptr = 8,
                             .young_start = 16,
                             .young_end = 24,
                             .minor_heap_words = 272,
                             .minor_external_resources = 320,
                             .local_roots = 160,
                             .last_exception = 208,
                             .minor_words = 384,
                             .promoted_words = 392,
                             .major_words = 400,
                             .forced_major_collections = 408},
                   .external_slice_threshold = 0.2,
                   .interpreter = "caml_bytecode_interpreter"},
};

/* The first row that matches holds. Each symbol came with the version in its row. */
static const struct {
    const char *family, *symbol;
    const struct ocaml_version *version;
    const char *unsupported;
} markers[] = {
    {"caml_state", "caml_ml_gc_ramp_up", NULL, "5.4 or later"},
    {"caml_state", "caml_process_pending_actions_res", &versions[OCAML_5_3], NULL},
    {"caml_state", "caml_minor_collection", NULL, "5.0 to 5.2"},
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
        if (defines(program, markers[i].family) && defines(program, markers[i].symbol)) {
            *unsupported = markers[i].unsupported;
            return markers[i].version;
        }
    }
    *unsupported = "of an unknown version";
    return NULL;
}

const struct ocaml_version *ocaml_version_named(const char *name)
{
    for (size_t i = 0; i < VERSION_COUNT; i++) {
        if (strcmp(versions[i].name, name) == 0)
            return &versions[i];
    }
    return NULL;
}
