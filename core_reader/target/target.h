/* A target is the program being inspected: a core dump, a live process or a debugger's inferior.
 * This header gives the same access to each: memory, mappings, threads, files and symbols. Reading
 * never writes to the program, and memory that is missing is an error, never zeros. */
#pragma once

#include "core_reader/arch/arch.h"
#include "core_reader/base/error.h"
#include "core_reader/base/range.h"
#include "core_reader/target/input.h"

#include <string.h>
#include <sys/types.h>

struct target;

/* Where to find the program's files if they have moved. Either path may be NULL. */
struct file_options {
    const char *executable; /* --exe */
    const char *sysroot;    /* --sysroot */
    bool may_download;      /* from debuginfod; false while the program waits for gcwhy */
};

struct mapping {
    address start, end;
    uint64_t file_offset;
    const char *path; /* as the kernel names it, such as "/memfd:x (deleted)"; NULL if anonymous */
    bool is_private_data;   /* private, and writable or anonymous; set for live processes only */
    bool is_guard, is_code; /* not writable nor executable; executable. Unset under a debugger. */
};

/* Whether a mapping is anonymous huge pages, to which the kernel gives a path. */
bool mapping_is_huge_pages(const struct mapping *mapping);

struct thread {
    pid_t id;
    struct registers registers;
};

/* A thread as a debugger gives it, with its registers in the kernel's layout. */
struct debugger_thread {
    pid_t id;
    uint64_t registers[MAX_KERNEL_REGISTERS];
};

/* A stopped inferior, as its debugger describes it. The callbacks must outlive the target. */
struct debugger {
    pid_t pid;
    const char *executable; /* a path that gcwhy can open */
    const struct debugger_thread *threads;
    size_t thread_count;
    bool (*read)(address from, void *buffer, size_t size);
    bool (*list_mappings)(const struct mapping **mappings, size_t *count);
    uint16_t elf_machine;
};

/* ---- Opening and closing ---- */

/* The core may be compressed. target_open_input is for a core that has been opened already. */
struct error *target_open_input(struct input *input, const struct file_options *files,
                                struct target **target);
struct error *target_open_core(const char *path, const struct file_options *files,
                               struct target **target);
struct error *target_open_process(pid_t pid, const struct file_options *files,
                                  struct target **target);
struct error *target_open_debugger(const struct debugger *debugger,
                                   const struct file_options *files, struct target **target);

/* Call this at each new stop of an inferior: it takes the threads and drops cached memory. The
 * mappings are updated only by target_refresh, since listing them is slow. */
void target_follow_debugger(struct target *target, const struct debugger *debugger);

/* Creates a target without a process, whose memory is the files given to target_add_file. This is
 * enough to name the code of a program that has ended. */
struct target *target_create_from_files(void);

/* Places an ELF file at a load bias, as dl_iterate_phdr gives it. The first is the executable. */
struct error *target_add_file(struct target *target, const char *path, address bias);

/* Also resumes a process that was stopped. */
void target_destroy(struct target *target);
DEFINE_CLEANUP(target)

struct target_info {
    const char *name;       /* for messages: "core.4121" or "process 4121" */
    const char *executable; /* its path, as the program had it */
    const char *command;
    pid_t pid;
    pid_t parent_pid; /* 0 when unknown */
    int64_t taken_at; /* a core's modification time (0 if piped); else when it was opened */
    bool is_running;  /* a live process, whose memory changes unless it is stopped */
    bool is_core;
};

const struct target_info *target_info(const struct target *target);
const struct arch *target_arch(const struct target *target);
uint64_t target_page_size(const struct target *target);

/* ---- Stopping and copying a live process ---- */

/* Stops every thread of a live process; does nothing to other targets. The process resumes even
 * if gcwhy is killed, and its system calls continue. */
struct error *target_stop(struct target *target);
void target_resume(struct target *target);

/* Lets a task use ptrace on one thread of a stopped process, and then resumes the process. The
 * other threads stay stopped unless the task releases them. Nothing else can change a target. */
struct ptrace_session;
typedef struct error *ptrace_task(pid_t thread, struct ptrace_session *session, void *context);
struct error *target_run_ptrace_task(struct target *target, pid_t thread, ptrace_task *task,
                                     void *context);
void ptrace_session_release_others(struct ptrace_session *session);

/* Stops a live process, copies its writable memory, and resumes it; later reads use the copy. It
 * retries a few times while `is_consistent` is false. Does nothing to other targets or copies. */
struct error *target_capture(struct target *target, bool (*is_consistent)(void *context),
                             void *context);

/* For a live process whose code must be named after it has ended: from the first read that finds
 * it gone, or at once if `has_gone`, reads use its files. */
void target_fall_back_on_files(struct target *target, bool has_gone);

/* ---- Mappings ---- */

/* Reads the mappings of a live process or an inferior again. */
struct error *target_refresh(struct target *target);

/* Of struct mapping, by address. */
const GArray *target_mappings(const struct target *target);

/* The mapping that holds an address, or NULL. */
const struct mapping *target_mapping_at(const struct target *target, address at);

/* The mapping of the start of a file whose path has this prefix, or NULL. */
const struct mapping *target_mapping_named(const struct target *target, const char *prefix);

/* The first part of a range that lies within one mapping, or within one unmapped page. */
struct range target_first_piece(const struct target *target, struct range range);

/* ---- Memory ---- */

/* Read-only memory that a core leaves out, such as code, comes from the mapped file. */
struct error *target_read(struct target *target, address from, void *buffer, size_t size);
struct error *target_read_word(struct target *target, address from, uint64_t *word);

/* Cheap reads for an address that may be invalid. target_peek_word then returns 0. */
bool target_peek(struct target *target, address from, void *buffer, size_t size);
uint64_t target_peek_word(struct target *target, address from);

static inline bool target_has_word(struct target *target, address at)
{
    uint64_t word = 0;
    return target_peek(target, at, &word, sizeof word);
}

/* `size` is at most SMALLEST_PAGE. */
static inline bool is_all_zeros(const uint8_t *bytes, size_t size)
{
    static const uint8_t zeros[SMALLEST_PAGE];
    return memcmp(bytes, zeros, size) == 0;
}

/* Whether a core leaves out a module's page, which means that the page was never written to. */
bool target_is_untouched(struct target *target, address at);

/* A core's segments need not be aligned in its file. */
typedef uint64_t unaligned_word __attribute__((aligned(1)));

/* Gives direct access to a large range, which is copied only if necessary. The target owns it. */
struct error *target_view(struct target *target, address from, size_t size, const void **bytes);

/* What a copied process has in memory. For a core, that is the pages that are not all zeros. */
struct residence {
    GArray *pages;       /* of struct range, by address; in a process, only the anonymous ones */
    GArray *used_pages;  /* the same, with those that are swapped out */
    int64_t file_size;   /* of the other pages */
    int64_t size;        /* of both */
    int64_t shared_size; /* the part that other processes map too; -1 for a core */
};

/* NULL for a debugger's inferior. The target owns the result. */
const struct residence *target_residence(struct target *target);

/* Reads up to a NUL, or fails when there is none within `limit` bytes. The caller frees it. */
struct error *target_read_string(struct target *target, address from, size_t limit, char **text);

/* ---- The program's files ---- */

/* Maps a file that the program names, such as its bytecode. The path is resolved in --sysroot, or
 * in a live process's own root and working directory. */
struct error *target_map_file(struct target *target, const char *path, GMappedFile **file);

/* Resolves a path as target_map_file does. The caller frees the result. */
char *target_locate(struct target *target, const char *path);

/* Where the executable is, or was, on this machine. The caller frees the absolute path. */
char *target_executable_path(struct target *target);

/* When a file was last written, if it is the executable or a copy, stripped or not; else -1. */
int64_t target_copy_modified_at(struct target *target, const char *path);

/* The path of the file that is loaded at an address, counting its .bss; or NULL. */
const char *target_module_path(struct target *target, address at);

/* Of struct range: the writable segments of all ELF files that can be opened. */
GArray *target_writable_segments(struct target *target);

/* The static variables of an ELF file: its last writable segment. */
struct data_segment {
    struct range range;
    const uint8_t *initial; /* the content in the file, without relocations; the target owns it */
    size_t initial_size;    /* the rest of the segment starts as zeros */
};

bool target_data_segment(struct target *target, address inside, struct data_segment *data);

/* Whether debuginfod servers are configured and may be asked: never while a process is stopped. */
bool target_can_download(const struct target *target);

/* Downloads the debug file of the module at an address (0 for the executable), unless it is on this
 * machine. Call this only when an answer needs it. Returns true if a look-up is worth retrying. */
bool target_request_debug_file(struct target *target, address at);

/* ---- What is missing ---- */

/* Opens all mapped ELF files, and fails if any is missing or has changed. */
struct error *target_check_modules(struct target *target);

/* A file of a core that has no build id, so that only its first page was checked; or NULL. */
const char *target_file_without_id(const struct target *target);

/* Of struct error *: why any answer may be incomplete, such as a truncated core. */
GPtrArray *target_warnings(struct target *target);

/* Puts the first such warning before an error, which may be NULL, as its likely cause. */
struct error *target_add_likely_cause(struct target *target, struct error *error);

/* ---- Symbols ---- */

struct symbol {
    const char *name; /* lives as long as the target */
    address start;
    uint64_t size;
};

/* Finds a function or variable (not thread-local) in the order that the dynamic linker would. */
bool target_symbol(struct target *target, const char *name, struct symbol *symbol);

/* Whether the C library is musl. A stripped static program does not show that. */
bool target_has_musl(struct target *target);

/* musl's malloc also uses what a file's segments leave free of their first and last pages. */
bool target_is_lent_to_malloc(struct target *target, address at);

/* Whether the file that is loaded at an address defines a symbol. */
bool target_module_defines(struct target *target, address inside, const char *name);

/* The symbol that contains an address. Never merely the nearest one: stripped files have gaps. */
bool target_symbol_at(struct target *target, address at, struct symbol *symbol);

void target_each_function(struct target *target,
                          void (*visit)(void *context, const struct symbol *symbol), void *context);

/* Indexes the executable's symbols now, so that a later stop of the process is shorter. */
void target_load_symbols(struct target *target);

/* The symbol that starts exactly at an address, even if it has no size. */
bool target_label_at(struct target *target, address at, struct symbol *symbol);

/* The offset from the thread pointer of a thread-local variable of the executable. */
bool target_thread_local(struct target *target, const char *name, int64_t *offset);

/* The executable's thread-local block: its offset from the thread pointer, and its size. */
int64_t target_thread_local_start(struct target *target);
uint64_t target_thread_local_size(struct target *target);

/* Whether an address is in the section with this name of the file that is mapped there. */
bool target_is_in_section(struct target *target, address at, const char *name);

/* The name that the dynamic linker looks up for an entry of a global offset table, or NULL. */
const char *target_import_at(struct target *target, address entry);

/* What the global offset table of the file at an address holds for a name; 0 if it has no entry. */
address target_import_value(struct target *target, address inside, const char *name);

/* The bounds of the function at pc, even in a stripped file. The end may then be too high. */
bool target_function_around(struct target *target, address pc, struct range *function);

/* File and line from DWARF, if there is any. The name lives as long as the target. */
bool target_source_line(struct target *target, address pc, const char **file, int *line);

/* "libfoo.so+0x1a2b", or the bare address outside any file. The caller frees it. */
char *target_describe_address(struct target *target, address at);

/* ---- Threads and stacks ---- */

/* Of struct thread, the main thread first. A live process has them only if stopped or captured. */
const GArray *target_threads(const struct target *target);

/* The thread's pthread_t, which is the address of the C library's descriptor; 0 if unknown. */
address target_pthread(struct target *target, const struct thread *thread);

/* Refuses a process whose threads show that its pointers or structures would be misread. */
struct error *target_check_threads(struct target *target);

bool target_is_in_system_call(struct target *target, const struct thread *thread);

/* The stack that contains an address; it may span several mappings. For an address on neither the
 * main stack nor that of `thread`, which may be NULL, this is just its mapping, or empty. */
struct range target_stack_at(struct target *target, const struct thread *thread, address at);

/* The stack that the kernel made for the first thread. */
struct range target_main_stack(const struct target *target);

/* Whether an address is on the stack that a thread started with, and not on a fiber's. */
bool target_is_own_stack(struct target *target, const struct thread *thread, address at);

/* The readable part of the red zone: the words below a stack pointer that a function may use. */
struct range target_red_zone(struct target *target, address stack_pointer);

struct native_frame {
    address pc;
    address sp;          /* 0 when unknown */
    bool is_interrupted; /* pc is the next instruction, not a return address */
    bool has_caller;     /* the unwinding tables list a caller, even if it was not reached */
    uint64_t registers[MAX_REGISTERS]; /* by DWARF number */
    uint32_t known_registers;          /* a bit for each register that unwinding could restore */
};

/* Of struct native_frame, innermost first: as far as unwinding gets, and at most `limit`. */
GArray *target_native_stack(struct target *target, const struct thread *thread, size_t limit);

/* Whether the code at an address is that to which a signal handler returns. */
bool target_is_signal_return(struct target *target, address pc);
