/* What the kinds of target share, and what each must provide. Private to this folder. */
#pragma once

#include "core_reader/target/module.h"

/* The kernel's name for the library that it maps into every process. */
#define VDSO_PATH "[vdso]"

#define CHECK_FILTER "Check that /proc/PID/coredump_filter is at least 0x33, its default."

struct target_operations {
    struct error *(*read)(struct target *target, address from, void *buffer, size_t size);
    void (*destroy)(void *state);

    /* The rest are optional. */

    /* Like `read`, but never from a mapped file: this is what files are checked against. */
    bool (*read_kept)(struct target *target, address from, void *buffer, size_t size);
    /* A path by which we can open the file that the program calls `path`, perhaps a module's. */
    char *(*locate)(struct target *target, const char *path, const struct module *module);
    struct error *(*stop)(struct target *target);
    void (*resume)(struct target *target);
    struct error *(*refresh)(struct target *target);
    struct error *(*capture)(struct target *target, bool (*is_good_moment)(void *), void *context);
    /* NULL unless it has all those bytes in one piece. */
    const void *(*view)(struct target *target, address from, size_t size);
    int64_t (*resident_size)(struct target *target);
    bool (*leaves_out)(struct target *target, address at);
    /* Fails with what is missing. */
    struct error *(*check_whole)(struct target *target);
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
    bool has_files_only;
    GStringChunk *strings;
    GArray *mappings;
    GArray *threads;
    address first_stack;    /* a place near the end of the stack that the kernel made */
    GPtrArray *modules;     /* those now mapped, by address */
    GPtrArray *all_modules; /* owns them, and those since unmapped, whose names may be in use */
    GHashTable *modules_by_start;
    struct module *executable;
    struct unwinder *unwinder; /* made on first use */
    GArray *buffers;           /* of scratch arrays, which hold the views that are copies */
    GHashTable *views;         /* of struct view, by start: those copies */
    char *room;                /* what is left of the last */
    size_t room_left;
};

struct target *target_create(const struct target_operations *operations, void *state,
                             const struct file_options *files);

/* A copy that lives as long as the target. NULL stays NULL. */
const char *target_keep_string(struct target *target, const char *text);

/* Adds a copy of a mapping. Call target_sort_mappings after the last. */
void target_add_mapping(struct target *target, struct mapping mapping);
void target_sort_mappings(struct target *target);

/* Adds a thread, in first place if it is the main one. Its registers are in the kernel's layout. */
void target_add_thread(struct target *target, pid_t id, const uint64_t *registers);

/* What the modules' files hold at an address, not relocated. */
struct error *target_read_files(struct target *target, address from, void *buffer, size_t size);

/* Where to open a file that the program names. The module may be NULL. The caller frees it. */
char *target_locate_file(struct target *target, const char *path, const struct module *module);

/* Groups the mappings into modules, and keeps those that it knew already. Opens no file. */
void target_find_modules(struct target *target);

/* Opens a module's file and checks it against the target, once. If false, see module->open_error.
 */
bool target_open_module(struct target *target, struct module *module);

/* What the target itself holds, never a file. */
bool target_read_kept(struct target *target, address from, void *buffer, size_t size);

/* Whether it is code, as far as can be told without its file. */
bool target_module_is_library(struct target *target, const struct module *module);

/* The module that maps an address, whether or not its file could be opened; or NULL. */
struct module *target_module_at(struct target *target, address at);

/* The symbols and DWARF of a module, which may be NULL; or NULL. */
Dwfl_Module *debug_info_of(struct target *target, struct module *module);

/* Takes a module for the executable, or says why its file cannot be used. */
struct error *target_set_executable(struct target *target, struct module *module);

/* Takes the module that holds the program's entry point for the executable. */
struct error *target_find_executable(struct target *target, address entry);

/* Takes the page size from an auxiliary vector, if that has a plausible one. */
void target_set_page_size(struct target *target, const void *vector, size_t size);

/* The value of an AT_ entry in an auxiliary vector, or 0. */
uint64_t auxiliary_value(const void *vector, size_t size, uint64_t type);

/* Drops the unwinder, which knows the modules as they were when it was made. */
void target_forget_unwinder(struct target *target);

/* Frees the views that are copies, for a target that has changed. */
void target_forget_views(struct target *target);
