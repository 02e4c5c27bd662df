/* The inside of struct target, and the operations that each back end (core, live process, debugger,
 * files) provides. Private to this folder. */
#pragma once

#include "core_reader/target/module.h"

/* The kernel's name for the library that it maps into every process. */
#define VDSO_PATH "[vdso]"

#define CHECK_FILTER "Check that /proc/PID/coredump_filter is at least 0x33, its default."

struct target_operations {
    struct error *(*read)(struct target *target, address from, void *buffer, size_t size);
    void (*destroy)(void *state);

    /* The rest are optional. */

    /* Like `read`, but never falls back on a mapped file. Files are checked against this. */
    bool (*read_without_files)(struct target *target, address from, void *buffer, size_t size);
    /* A path at which gcwhy can open the file that the program calls `path`. */
    char *(*locate)(struct target *target, const char *path, const struct module *module);
    struct error *(*refresh)(struct target *target);
    /* A pointer to the bytes, or NULL unless the back end has them contiguously in memory. */
    const void *(*view)(struct target *target, address from, size_t size);
    /* Fills in the pages and the sizes, or returns false. */
    bool (*find_residence)(struct target *target, struct residence *residence);
    /* Fails if part of the target is missing, as in a truncated core. */
    struct error *(*check_complete)(struct target *target);
};

struct target {
    const struct target_operations *operations;
    void *state; /* the back end's */
    struct target_info info;
    const struct arch *arch;
    uint64_t page_size;
    struct file_options files;
    char *debug_path; /* where libdw looks for separate debug files */
    Dwfl_Callbacks debug_search;
    bool has_ended;           /* it is a live process, and a read has found it gone */
    bool falls_back_on_files; /* once it has ended */
    GStringChunk *strings;
    GArray *mappings;
    GArray *threads;
    address first_stack;    /* an address near the top of the main thread's stack */
    GPtrArray *modules;     /* the modules that are mapped now, by address */
    GPtrArray *all_modules; /* owns all modules; names in unmapped ones may still be in use */
    GHashTable *modules_by_start;
    struct module *executable;
    struct module *musl; /* target_musl_module keeps its answer here */
    bool has_sought_musl;
    struct unwinder *unwinder;  /* made on first use */
    struct page_cache *cache;   /* NULL until target_reset_cache */
    GArray *buffers;            /* of scratch arrays, which hold the copies made by target_view */
    GHashTable *views;          /* from an address to the struct view of such a copy */
    struct residence residence; /* found on first use */
    char *room;                 /* the unused part of the last buffer */
    size_t room_left;
};

struct target *target_create(const struct target_operations *operations, void *state,
                             const struct file_options *files);

/* Copies a string into storage that lives as long as the target. NULL stays NULL. */
const char *target_keep_string(struct target *target, const char *text);

/* Adds a copy of a mapping. The caller sorts the mappings after adding the last. */
void target_add_mapping(struct target *target, struct mapping mapping);

/* Adds a thread, in first place if it is the main one. Its registers are in the kernel's layout. */
void target_add_thread(struct target *target, pid_t id, const uint64_t *registers);

/* Reads what the modules' files hold at an address, without relocations. */
struct error *target_read_files(struct target *target, address from, void *buffer, size_t size);

/* Where to open a file that the program names. The module may be NULL. The caller frees it. */
char *target_locate_file(struct target *target, const char *path, const struct module *module);

/* Sorts the mappings and groups them into modules. Keeps known modules, and opens no file. */
void target_find_modules(struct target *target);

/* Opens a module's file and checks it against the target. On failure, sets module->open_error. */
bool target_open_module(struct target *target, struct module *module);

/* Reads the target's own memory, and never falls back on a mapped file. */
bool target_read_without_files(struct target *target, address from, void *buffer, size_t size);

/* Whether a module is code and not a mapped data file, judged without opening its file. */
bool target_module_is_library(struct target *target, const struct module *module);

/* The module that maps an address, whether or not its file could be opened; or NULL. */
struct module *target_module_at(struct target *target, address at);

/* libdw's handle for a module's symbols and DWARF. NULL if there is none, or `module` is NULL. */
Dwfl_Module *debug_info_of(struct target *target, struct module *module);

/* Makes a module the executable. Fails if its file cannot be used. */
struct error *target_set_executable(struct target *target, struct module *module);

/* Makes the module that contains the entry point the executable. */
struct error *target_find_executable(struct target *target, address entry);

/* Takes the page size from an auxiliary vector, if that has a plausible one. */
void target_set_page_size(struct target *target, const void *vector, size_t size);

/* The value of an AT_ entry in an auxiliary vector, or 0. */
uint64_t auxiliary_value(const void *vector, size_t size, uint64_t type);

/* Frees the unwinder, which is stale once the list of modules has changed. */
void target_forget_unwinder(struct target *target);

/* Frees the copies made by target_view, once the target's memory has changed. */
void target_forget_views(struct target *target);

/* A cache of pages for a stopped process, where each read costs a system call or a round trip.
 * Reset it at each stop. A read must not cross a page boundary; target_read_without_files fetches
 * pages. */
void target_reset_cache(struct target *target);
bool target_read_cached(struct target *target, address from, void *buffer, size_t size);

/* The file that holds musl, which may be a static executable; or NULL. */
struct module *target_musl_module(struct target *target);
