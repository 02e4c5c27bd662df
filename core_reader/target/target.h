/* A program's memory, files, symbols and threads, whether it is a core dump, a live process or a
 * debugger's inferior. Reading never writes to the program, and missing memory is an error. */
#pragma once

#include "core_reader/arch/arch.h"
#include "core_reader/base/error.h"
#include "core_reader/base/range.h"

#include <stdint.h>
#include <sys/types.h>

struct target;

/* Where the program's files are, when they are not where it had them. Either may be NULL. */
struct file_options {
    const char *executable; /* --exe */
    const char *sysroot;    /* --sysroot */
    bool may_download;      /* debug files; only where no program waits for gcwhy meanwhile */
};

struct mapping {
    address start, end;
    uint64_t file_offset;
    const char *path; /* as the kernel names it, such as "/memfd:x (deleted)"; NULL if anonymous */
    bool is_private_data; /* not shared, and writable or anonymous; known only of a live process */
};

/* Anonymous memory, though the kernel gives it a name. */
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

/* An inferior, as its debugger describes it while it is stopped. The functions must last as long as
 * the target; the rest is copied. */
struct debugger {
    pid_t pid;
    const char *executable; /* a path that we can open */
    const struct debugger_thread *threads;
    size_t thread_count;
    bool (*read)(address from, void *buffer, size_t size);
    bool (*list_mappings)(const struct mapping **mappings, size_t *count);
    uint16_t elf_machine;
};

/* Whether a path is a pipe or "-", for standard input. Only target_open_core may read that. */
bool is_core_stream(const char *path);

/* The core may be compressed. */
struct error *target_open_core(const char *path, const struct file_options *files,
                               struct target **target);
struct error *target_open_process(pid_t pid, const struct file_options *files,
                                  struct target **target);
struct error *target_open_debugger(const struct debugger *debugger,
                                   const struct file_options *files, struct target **target);

/* For an inferior that has run since: takes its threads, and forgets what was read of its memory.
 * Its mappings stay as they were until target_refresh, since listing them is slow. */
void target_follow_debugger(struct target *target, const struct debugger *debugger);

/* A target without a process or threads. Its memory is what target_add_file's files hold on disk,
 * not relocated, which is enough to name the code of a program that has ended. */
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
    int64_t taken_at; /* a core's modification time or, if piped, 0; else when it was opened */
    bool is_running;  /* a live process, whose memory changes unless it is stopped */
    bool is_core;
};

const struct target_info *target_info(const struct target *target);

const struct arch *target_arch(const struct target *target);
uint64_t target_page_size(const struct target *target);

/* Stops every thread of a live process; does nothing to other targets. The process resumes even
 * if gcwhy is killed, and a system call that it was in goes on. */
struct error *target_stop(struct target *target);
void target_resume(struct target *target);

/* Lets a task use ptrace on one thread of a stopped live process, and then resumes the process. The
 * other threads stay stopped unless the task releases them. This is the one way to change a target.
 */
struct loan;
typedef struct error *thread_task(pid_t thread, struct loan *loan, void *context);
struct error *target_lend_thread(struct target *target, pid_t thread, thread_task *task,
                                 void *context);
void loan_release_other_threads(struct loan *loan);

/* Reads the mappings of a live process or an inferior again. */
struct error *target_refresh(struct target *target);

/* For a live process that has ended. From then on its memory is what its files hold, which is
 * enough to name its code. */
void target_fall_back_on_files(struct target *target);

/* Stops a live process, copies what it can change, and resumes it. From then on the target is that
 * copy. While `is_good_moment` says no, it lets the process run on and tries again, a few times.
 * Does nothing to other targets, nor a second time. */
struct error *target_capture(struct target *target, bool (*is_good_moment)(void *context),
                             void *context);

/* Of struct thread, the main thread first. A live process has them only if stopped or captured. */
const GArray *target_threads(const struct target *target);

/* Of struct mapping, by address. */
const GArray *target_mappings(const struct target *target);

/* The mapping that holds an address, or NULL. */
const struct mapping *target_mapping_at(const struct target *target, address at);

/* The stack that holds an address, which may span several mappings and holes. For one that is
 * neither the kernel's nor that of `thread`, which may be NULL, it is just the mapping, or empty.
 */
struct range target_stack_at(struct target *target, const struct thread *thread, address at);

/* Whether an address is on the stack that a thread started with, and not on a fiber's. */
bool target_is_own_stack(struct target *target, const struct thread *thread, address at);

/* What can be read of the words below a stack pointer, which a leaf function may use. */
struct range target_red_zone(struct target *target, address stack_pointer);

/* The start of a range, as far as it is in one mapping or in one unmapped page. */
struct range target_first_piece(const struct target *target, struct range range);

/* The mapping of the start of a file whose name begins so, or NULL. */
const struct mapping *target_mapping_named(const struct target *target, const char *prefix);

/* What a core leaves out, such as code, comes from the mapped file. */
struct error *target_read(struct target *target, address from, void *buffer, size_t size);
struct error *target_read_word(struct target *target, address from, uint64_t *word);

/* For an address that may well be none. The word is 0 where there is no memory. */
bool target_peek(struct target *target, address from, void *buffer, size_t size);
uint64_t target_peek_word(struct target *target, address from);

static inline bool target_has_word(struct target *target, address at)
{
    uint64_t word = 0;
    return target_peek(target, at, &word, sizeof word);
}

/* Whether a core leaves out a page of a module, as it does when that was never written to. */
bool target_is_untouched(struct target *target, address at);

/* A core's segments need not be aligned in its file. */
typedef uint64_t unaligned_word __attribute__((aligned(1)));

/* Memory to read at full speed, for as long as the target lives. It is copied only if it must be.
 */
struct error *target_view(struct target *target, address from, size_t size, const void **bytes);

/* Bytes of memory in use: a live process's resident set, or a core's pages that are not all zeros.
 * -1 when unknown. */
int64_t target_resident_size(struct target *target);

/* Reads up to a NUL, or fails when there is none within `limit` bytes. The caller frees it. */
struct error *target_read_string(struct target *target, address from, size_t limit, char **text);

/* Maps a file that the program names, such as its bytecode: through --sysroot, and as a live
 * process sees it (its own root and working directory). */
struct error *target_map_file(struct target *target, const char *path, GMappedFile **file);

/* Where to open such a file. The caller frees it. */
char *target_locate(struct target *target, const char *path);

/* The path of the file that is loaded at an address, its zero-filled data included; or NULL. */
const char *target_module_path(struct target *target, address at);

/* Of struct range: the writable segments of all ELF files that can be opened. */
GArray *target_writable_segments(struct target *target);

/* Fails, with the reason, if an ELF file is mapped that cannot be opened. */
struct error *target_check_modules(struct target *target);

/* The first of a core's open files that could be checked only by its first page; or NULL. */
const char *target_file_without_id(const struct target *target);

/* Of struct error *: reasons why any answer may be incomplete, such as a core that is cut short. */
GPtrArray *target_warnings(struct target *target);

/* Puts the first of those before an error, which may be NULL, as its likely cause. */
struct error *target_explain(struct target *target, struct error *error);

/* The variables of the ELF file that holds an address: its last writable segment. */
struct data_segment {
    struct range range;
    const uint8_t *initial; /* as the file has them, not relocated; lives as long as the target */
    size_t initial_size;    /* the rest begin as zeros */
};

bool target_data_segment(struct target *target, address inside, struct data_segment *data);

/* Whether debuginfod servers are configured and may be asked now: never during a stop. */
bool target_can_download(const struct target *target);

/* Look-ups use only the debug files on this machine. This asks the servers for that of the module
 * at an address, or for 0 of the executable, unless it is here. Call it only if the answer needs
 * that file. Returns true if a look-up is worth trying again. */
bool target_request_debug_file(struct target *target, address at);

struct symbol {
    const char *name; /* lives as long as the target */
    address start;
    uint64_t size;
};

/* A defined function or variable, as the dynamic linker would choose it: the executable's first.
 * Thread-local variables are not among them. */
bool target_symbol(struct target *target, const char *name, struct symbol *symbol);

/* The symbol whose extent holds an address. Never merely the nearest: stripped files have gaps. */
bool target_symbol_at(struct target *target, address at, struct symbol *symbol);

/* Visits the functions of all modules. */
void target_each_function(struct target *target,
                          void (*visit)(void *context, const struct symbol *symbol), void *context);

/* Does now, for the executable, what the first look-up of an address would. */
void target_load_symbols(struct target *target);

/* The symbol that starts exactly at an address, even if it has no size. */
bool target_label_at(struct target *target, address at, struct symbol *symbol);

/* Where a thread-local variable of the executable lies, from any thread's thread pointer. */
bool target_thread_local(struct target *target, const char *name, int64_t *offset);

/* The thread-local block of the executable, which ends at the thread pointer: its size in bytes. */
uint64_t target_thread_local_size(struct target *target);

/* The name that the dynamic linker looks up for an entry of a global offset table, or NULL. */
const char *target_import_at(struct target *target, address entry);

/* From the unwinding tables, which stripped files keep. The end may be too far. */
bool target_function_around(struct target *target, address pc, struct range *function);

/* File and line from DWARF, if there is any. The name lives as long as the target. */
bool target_source_line(struct target *target, address pc, const char **file, int *line);

/* "libfoo.so+0x1a2b", or the bare address outside any file. The caller frees it. */
char *target_describe_address(struct target *target, address at);

struct native_frame {
    address pc;
    address sp;          /* 0 when unknown */
    bool is_interrupted; /* pc is the next instruction, not a return address */
    bool has_caller;     /* by the unwinding tables, even if unwinding ends at this frame */
    uint64_t registers[MAX_REGISTERS]; /* by DWARF number */
    uint32_t known_registers;          /* a bit for each that unwinding could restore */
};

/* Of struct native_frame, innermost first: as far as unwinding gets, and at most `limit`. */
GArray *target_native_stack(struct target *target, const struct thread *thread, size_t limit);
