/* The domains and threads of a stopped OCaml program: where each is, and what it is doing.
 * Before OCaml 5 there is one domain. */
#pragma once

#include "core_reader/ocaml/cause.h"
#include "core_reader/ocaml/ocaml.h"

enum { STATE_WORDS = 96 };

struct domain {
    address at;
    const struct state_layout *layout;
    uint64_t state[STATE_WORDS];  /* a copy of its caml_domain_state */
    int number;                   /* as Domain.self gives it; -1 before OCaml 5 */
    address young_ptr;            /* the true one: native code keeps it in a register */
    const char *young_ptr_caveat; /* why young_ptr may be off, or NULL */
};

static inline uint64_t state_word(const struct domain *domain, unsigned offset)
{
    return domain->state[offset / WORD];
}

#define STATE_FIELD(domain, field) state_word(domain, (domain)->layout->field)

/* Fills it in from its `at`. */
struct error *domain_read(const struct ocaml *ocaml, struct domain *domain);

/* Where a walk of a stack starts. */
struct stack_top {
    /* Code that was stopped between calls, and so has no descriptor: a frame word, or 0. */
    uint64_t running_frame;
    address sp, pc; /* in OCaml 5, 0 where the fiber's own sp holds */
    address fiber;
    address end, trap; /* bytecode; in OCaml 5, trap is an offset in words from the fiber's end */
    address gc_regs, local_roots;
    bool is_suspended; /* a continuation's */
    bool is_lost;      /* nothing is known beyond running_frame */
};

/* As the thread that runs in the domain left it when it called C. */
struct stack_top saved_top(const struct ocaml *ocaml, const struct domain *domain);

enum gc_phase { NOT_COLLECTING, IN_MAJOR, IN_MINOR, IN_COMPACTION };

struct ocaml_thread {
    const struct thread *thread;
    GArray *native_frames; /* of struct native_frame */
    size_t c_frame_count;  /* of those, how many lie inside the innermost OCaml frame */
    struct domain *domain; /* NULL in a thread that never runs OCaml */
    address descriptor;    /* its caml_thread_struct, if the program uses Thread */
    bool has_stack;
    struct stack_top top;

    enum gc_phase phase;
    bool is_in_cycle; /* the major one, which may have started a minor collection */
    bool has_joined;  /* another domain's collection */
    const struct ocaml_primitive *primitive;
    bool is_allocating;
};

struct world {
    struct ocaml *ocaml;
    GPtrArray *domains;  /* of struct domain */
    GArray *threads;     /* of struct ocaml_thread */
    enum gc_phase phase; /* the most disruptive of any thread's */
    bool lacks_domains;  /* one is starting or ending */
};

struct error *world_read(struct ocaml *ocaml, struct world **world);
void world_destroy(struct world *world);
DEFINE_CLEANUP(world)

/* The steps of world_read. */
struct error *find_domains(struct world *world);
void find_stack_tops(struct world *world);
void find_activity(struct world *world, struct ocaml_thread *thread);

/* Whether it is where gc-break stops, with the heap still as it was. */
bool is_about_to_move_blocks(struct ocaml *ocaml, const struct ocaml_thread *thread);

/* Why a thread is collecting. */
const struct ocaml_cause *activity_cause(const struct world *world,
                                         const struct ocaml_thread *thread);

/* A thread in a system call or in the collector has its values where the collector finds them. Any
 * other may have some in registers, and may be filling a block. */
bool is_between_calls(const struct ocaml_thread *thread);

/* Whether any block may have its room, but not its contents yet. */
bool may_be_allocating(const struct world *world);

/* Whether an address is in compiled OCaml code. */
bool is_ocaml_code(const struct ocaml *ocaml, address pc);
