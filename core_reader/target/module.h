/* A module is a file that the program has mapped, usually its executable or a shared library.
 * Private to this folder. */
#pragma once

#include "core_reader/target/image.h"
#include "core_reader/target/target.h"

#include <elfutils/libdwfl.h>

struct module {
    const char *path; /* as the program had it, without " (deleted)" */
    bool is_deleted;
    address start, end;    /* once the file is open, this includes its .bss */
    struct module *around; /* the module in whose hole this one is mapped, or NULL */
    address bias;

    /* image and open_error are NULL until the file is needed; then exactly one is set. */
    struct image *image;
    struct error *open_error;
    enum {
        IDENTITY_CHECKED,
        IDENTITY_LIKELY, /* no build id, but the first page matches the core's */
        IDENTITY_UNSURE, /* no build id, and the file may have been replaced since */
        IDENTITY_UNSEEN, /* the core lacks the first page, so nothing was compared */
    } identity;

    /* Made on first use. */
    Dwfl *debug_session;
    Dwfl *earlier_session; /* replaced to search for a debug file; names point into it */
    Dwfl_Module *debug_info;
    struct symbol_table *symbols;
    struct scope_index *scopes; /* finds DWARF scopes by address */
    GHashTable *imports;        /* from an address in the global offset table to a name */
};

/* Gives a module its image, which it then owns. */
void module_place(struct module *module, struct image *image, address bias);
void module_destroy(struct module *module);

/* Copies what the file holds for an address, up to the end of its segment. Returns the number of
 * bytes. */
size_t module_read(const struct module *module, address from, void *buffer, size_t size,
                   bool read_only_segments);

/* Adds an open module to a libdw session. NULL if libdw refuses it. */
Dwfl_Module *module_report(const struct module *module, Dwfl *session);

void symbol_table_destroy(struct symbol_table *table);
void scope_index_destroy(struct scope_index *index);
