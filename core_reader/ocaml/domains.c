/* Finds the domains, and the one that each thread belongs to. */
#include "core_reader/ocaml/world.h"

/* dom_internal, which the thread-local domain_self points to. */
enum { INTERNAL_STATE = 8, MAX_THREAD_LOCAL_SCAN = 64 << 10 };

static bool is_sound(const struct ocaml_version *version, const struct domain *domain)
{
    const struct state_layout *layout = &version->state;
    address start = state_word(domain, layout->young_start);
    address end = state_word(domain, layout->young_end);
    address young_ptr = state_word(domain, layout->young_ptr);
    /* An allocation moves the pointer before it checks for room. */
    address lowest = start - (address)(MAX_YOUNG_WORDS + 1) * WORD;
    return young_heap_is_sound(start, end, state_word(domain, layout->minor_heap_words)) &&
           young_ptr >= lowest && young_ptr <= end &&
           (!version->has_domains || STATE_FIELD(domain, shared_heap));
}

struct error *domain_read(const struct ocaml *ocaml, struct domain *domain)
{
    const struct ocaml_version *version = ocaml->version;
    size_t size = version->has_domains ? sizeof domain->state : STATE4_HEAP_CHUNKS + WORD;
    TRY(target_read(ocaml->target, domain->at, domain->state, size));
    domain->layout = &version->state;
    domain->number = version->has_domains ? (int)STATE_FIELD(domain, unique_id) : -1;
    domain->young_ptr = state_word(domain, version->state.young_ptr);
    return NULL;
}

/* NULL when no running domain's state is there. */
static struct domain *add_domain(struct world *world, address at)
{
    for (size_t i = 0; i < world->domains->len; i++) {
        struct domain *known = world->domains->pdata[i];
        if (known->at == at)
            return known;
    }
    struct domain domain = {.at = at};
    if (at % WORD || !succeeded(domain_read(world->ocaml, &domain)) ||
        !is_sound(world->ocaml->version, &domain))
        return NULL;
    g_ptr_array_add(world->domains, g_memdup2(&domain, sizeof domain));
    return world->domains->pdata[world->domains->len - 1];
}

/* caml_state is null while a thread is blocked. domain_self is not, but has no name in a stripped
 * program: it is the thread-local word that leads to a sound state. */
static struct domain *domain_of_thread(struct world *world, const struct thread *thread,
                                       int64_t state_offset)
{
    struct target *target = world->ocaml->target;
    address thread_pointer = thread->registers.thread_pointer;
    uint64_t word;
    if (succeeded(target_read_word(target, thread_pointer + (address)state_offset, &word)) && word)
        return add_domain(world, word);

    uint64_t size = MIN(target_thread_local_size(target), MAX_THREAD_LOCAL_SCAN);
    for (uint64_t below = WORD; below <= size; below += WORD) {
        if (!succeeded(target_read_word(target, thread_pointer - below, &word)) || !word ||
            !succeeded(target_read_word(target, word + INTERNAL_STATE, &word)))
            continue;
        struct domain *domain = add_domain(world, word);
        if (domain)
            return domain;
    }
    return NULL;
}

static struct error *find_domains5(struct world *world)
{
    struct target *target = world->ocaml->target;
    int64_t state_offset;
    if (!target_thread_local(target, "caml_state", &state_offset))
        return error_advise(
            error_new("the OCaml runtime of %s is in a shared library.", target_info(target)->name),
            "gcwhy reads OCaml 5 programs that have it in the executable.");
    for (size_t i = 0; i < world->threads->len; i++) {
        struct ocaml_thread *thread = &g_array_index(world->threads, struct ocaml_thread, i);
        thread->domain = domain_of_thread(world, thread->thread, state_offset);
    }
    uint64_t running;
    TRY(ocaml_global(target, "caml_num_domains_running", &running));
    world->lacks_domains = running != world->domains->len;
    return NULL;
}

static struct error *find_domain4(struct world *world)
{
    address at;
    TRY(ocaml_global(world->ocaml->target, "Caml_state", &at));
    uint64_t first_word;
    if (at)
        TRY(error_context(target_read_word(world->ocaml->target, at, &first_word),
                          "cannot read the runtime's state"));
    struct domain *domain = add_domain(world, at);
    for (size_t i = 0; i < world->threads->len; i++)
        g_array_index(world->threads, struct ocaml_thread, i).domain = domain;
    return NULL;
}

struct error *find_domains(struct world *world)
{
    const struct ocaml *ocaml = world->ocaml;
    TRY(ocaml->version->has_domains ? find_domains5(world) : find_domain4(world));
    if (world->domains->len)
        return NULL;
    return error_advise(error_new("%s has OCaml %s, but no minor heap where that version keeps it.",
                                  target_info(ocaml->target)->name, ocaml->version->name),
                        "Its runtime has not started yet, or is not a stock one. If it is only "
                        "starting, read it again later.");
}
