/* A file that a program has mapped, and the ELF image in it. Private to this folder. */
#pragma once

#include "core_reader/target/image.h"
#include "core_reader/target/target.h"

#include <elfutils/libdwfl.h>

struct module {
    const char *path; /* as the program had it, without " (deleted)" */
    bool is_deleted;
    address start, end; /* once it is open, these take in its zero-filled data too */
    address bias;

    /* Both are NULL until somebody needs the file; then one is set. */
    struct image *image;
    struct error *open_error;
    enum {
        IDENTITY_CHECKED,
        IDENTITY_LIKELY, /* it has no build id, but its first page matches a core's */
        IDENTITY_UNSURE, /* likewise, but it is newer than that, or than a live process's file */
        IDENTITY_UNSEEN, /* a core lacks that page */
    } identity;

    /* Made on first use. */
    Dwfl *debug_session;
    Dwfl *earlier_session; /* from before its debug file was requested; names point into it */
    Dwfl_Module *debug_info;
    struct symbol_table *symbols;
    struct scope_index *scopes;
    GHashTable *imports; /* an address in its global offset table to a name */
};

/* Gives a module its image, which it then owns. */
void module_place(struct module *module, struct image *image, address bias);
void module_destroy(struct module *module);

/* Copies what the file holds for an address, up to the end of its segment. Returns the count. */
size_t module_read(const struct module *module, address from, void *buffer, size_t size,
                   bool read_only_segments);

/* Adds an open module to a libdw session. NULL if libdw refuses it. */
Dwfl_Module *module_report(const struct module *module, Dwfl *session);

/* An open module's symbols and DWARF, perhaps from a separate debug file. May be NULL. */
Dwfl_Module *module_debug_info(struct module *module, const Dwfl_Callbacks *search);

/* Forgets them, so that the next use searches for the debug file again. At most once. */
void module_restart_debug_info(struct module *module);

void symbol_table_destroy(struct symbol_table *table);
void scope_index_destroy(struct scope_index *index);
