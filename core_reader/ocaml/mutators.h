/* The mutators of a stopped OCaml program: its domains and threads, where each thread's stack
 * starts, and whether the thread is in the garbage collector. OCaml 4 counts as one domain. */
#pragma once

#include "core_reader/ocaml/cause.h"
#include "core_reader/ocaml/ocaml.h"

enum { STATE_WORDS = 96 };

struct domain {
    address at;
    const struct state_layout *layout;
    uint64_t state[STATE_WORDS];  /* a copy of its caml_domain_state */
    int number;                   /* as Domain.self gives it; -1 before OCaml 5 */
    address young_ptr;            /* up to date, unlike the state's: native code uses a register */
    const char *young_ptr_caveat; /* why young_ptr may be off, or NULL */
};

static inline uint64_t state_word(const struct domain *domain, unsigned offset)
{
    return domain->state[offset / WORD];
}

#define STATE_FIELD(domain, field) state_word(domain, (domain)->layout->field)

/* Reads the domain whose state is at domain->at. */
struct error *domain_read(const struct ocaml *ocaml, struct domain *domain);

/* The innermost end of an OCaml stack, where a walk starts (like OCaml 4's caml_context). */
struct stack_context {
    /* The frame word of code that was stopped between calls, and so has no descriptor; or 0. */
    uint64_t running_frame;
    address sp, pc; /* in OCaml 5, 0 means that the fiber's saved sp is valid */
    address fiber;
    address end, trap; /* bytecode; in OCaml 5, trap is an offset in words from the fiber's end */
    address gc_regs, local_roots;
    bool is_suspended; /* the stack of a continuation */
    bool is_unknown;   /* nothing is known beyond running_frame */
    /* Why it is unknown, if that is the reason. */
    bool is_in_clang_interpreter;
};

/* The context that the domain's running thread saved when it called C. */
struct stack_context saved_context(const struct ocaml *ocaml, const struct domain *domain);

enum gc_phase { NOT_COLLECTING, IN_MAJOR, IN_MINOR, IN_COMPACTION };

struct ocaml_thread {
    const struct thread *thread;
    GArray *native_frames; /* of struct native_frame */
    size_t c_frame_count;  /* how many of those are newer than the newest OCaml frame */
    struct domain *domain; /* NULL in a thread that never runs OCaml */
    address systhread;     /* its caml_thread_struct, if the program uses Thread */
    bool is_in_system_call;
    bool has_stack;
    struct stack_context context;

    enum gc_phase phase;
    bool is_in_cycle;    /* in a major cycle, which may have started a minor collection */
    bool is_participant; /* in a collection that another domain started */
    const struct ocaml_primitive *primitive;
    bool is_allocating;
};

struct mutators {
    struct ocaml *ocaml;
    GPtrArray *domains;  /* of struct domain */
    GArray *threads;     /* of struct ocaml_thread */
    enum gc_phase phase; /* the most disruptive of any thread's */
    bool lacks_domains;  /* a domain is starting or ending */
};

static inline struct domain *domain_at(const struct mutators *mutators, size_t index)
{
    return mutators->domains->pdata[index];
}

static inline struct ocaml_thread *thread_at(const struct mutators *mutators, size_t index)
{
    return &g_array_index(mutators->threads, struct ocaml_thread, index);
}

struct error *mutators_read(struct ocaml *ocaml, struct mutators **mutators);
void mutators_destroy(struct mutators *mutators);
DEFINE_CLEANUP(mutators)

/* The steps of reading the mutators. */
struct error *find_domains(struct mutators *mutators);
void find_stack_contexts(struct mutators *mutators);
void find_activity(struct mutators *mutators, struct ocaml_thread *thread);

/* Whether the thread is at a breakpoint of gc-break, where no block has moved yet. */
bool is_about_to_move_blocks(struct ocaml *ocaml, const struct ocaml_thread *thread);

const struct ocaml_cause *activity_cause(const struct mutators *mutators,
                                         const struct ocaml_thread *thread);

/* A thread in a system call or in the collector has saved its values as roots. Any other thread may
 * hold values in registers only, or be filling a new block. */
bool is_outside_safe_point(const struct ocaml_thread *thread);

/* Whether some block may have been allocated but not initialised yet. */
bool may_be_allocating(const struct mutators *mutators);

bool is_ocaml_code(const struct ocaml *ocaml, address pc);
