/* Finds the domains of an OCaml program, and the domain that each thread belongs to. */
#include "core_reader/ocaml/mutators.h"

enum { MAX_THREAD_LOCAL_SCAN = 64 << 10 };

static bool is_valid(const struct ocaml_version *version, const struct domain *domain)
{
    address start = STATE_FIELD(domain, young_start);
    address end = STATE_FIELD(domain, young_end);
    address young_ptr = STATE_FIELD(domain, young_ptr);
    /* An allocation moves the pointer before it checks for room. */
    address lowest = start - (address)(MAX_YOUNG_WORDS + 1) * WORD;
    return minor_heap_is_valid(start, end, STATE_FIELD(domain, minor_heap_words)) &&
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
    domain->young_ptr = STATE_FIELD(domain, young_ptr);
    return NULL;
}

/* Returns NULL if the address is not that of a running domain's state. */
static struct domain *add_domain(struct mutators *mutators, address at)
{
    for (size_t i = 0; i < mutators->domains->len; i++) {
        if (domain_at(mutators, i)->at == at)
            return domain_at(mutators, i);
    }
    struct domain domain = {.at = at};
    if (!at || at % WORD || !succeeded(domain_read(mutators->ocaml, &domain)) ||
        !is_valid(mutators->ocaml->version, &domain))
        return NULL;
    g_ptr_array_add(mutators->domains, g_memdup2(&domain, sizeof domain));
    return mutators->domains->pdata[mutators->domains->len - 1];
}

/* caml_state is null while a thread is blocked. domain_self, which points to a dom_internal, stays
 * set. It has no symbol in a stripped program, so this looks for a thread-local word that leads to
 * a valid state. */
static struct domain *domain_of_thread(struct mutators *mutators, const struct thread *thread,
                                       int64_t state_offset)
{
    struct target *target = mutators->ocaml->target;
    address thread_pointer = thread->registers.thread_pointer;
    uint64_t word = target_peek_word(target, thread_pointer + (address)state_offset);
    if (word)
        return add_domain(mutators, word);

    unsigned state = mutators->ocaml->version->internal_state;
    address end = thread_pointer + (address)target_thread_local_start(target) +
                  target_thread_local_size(target);
    uint64_t size = MIN(target_thread_local_size(target), MAX_THREAD_LOCAL_SCAN);
    for (uint64_t below = WORD; below <= size; below += WORD) {
        word = target_peek_word(target, end - below);
        struct domain *domain =
            word ? add_domain(mutators, target_peek_word(target, word + state)) : NULL;
        if (domain)
            return domain;
    }
    return NULL;
}

static struct error *find_domains5(struct mutators *mutators)
{
    struct target *target = mutators->ocaml->target;
    int64_t state_offset;
    if (!target_thread_local(target, "caml_state", &state_offset))
        return error_advise(
            error_new("the OCaml runtime of %s is in a shared library.", target_info(target)->name),
            "gcwhy reads OCaml 5 programs that have it in the executable.");
    for (size_t i = 0; i < mutators->threads->len; i++) {
        struct ocaml_thread *thread = thread_at(mutators, i);
        thread->domain = domain_of_thread(mutators, thread->thread, state_offset);
    }
    uint64_t running;
    TRY(ocaml_global(target, "caml_num_domains_running", &running));
    mutators->lacks_domains = running != mutators->domains->len;
    return NULL;
}

static struct error *find_domain4(struct mutators *mutators)
{
    address at;
    TRY(ocaml_global(mutators->ocaml->target, "Caml_state", &at));
    uint64_t first_word;
    if (at)
        TRY(error_context(target_read_word(mutators->ocaml->target, at, &first_word),
                          "cannot read the runtime's state"));
    struct domain *domain = add_domain(mutators, at);
    for (size_t i = 0; i < mutators->threads->len; i++)
        thread_at(mutators, i)->domain = domain;
    return NULL;
}

struct error *find_domains(struct mutators *mutators)
{
    const struct ocaml *ocaml = mutators->ocaml;
    TRY(ocaml->version->has_domains ? find_domains5(mutators) : find_domain4(mutators));
    if (mutators->domains->len)
        return NULL;
    /* With no domain found, lacks_domains says that the runtime counts some. */
    return error_advise(error_new("%s has OCaml %s, but no minor heap where that version keeps it.",
                                  target_info(ocaml->target)->name, ocaml->version->name),
                        mutators->lacks_domains
                            ? "Its runtime has started, so it has shut down or is not a stock "
                              "one. gcwhy knows the releases " OCAML_SUPPORTED_VERSIONS "."
                            : "Its runtime has not started yet, or is not a stock one. If it is "
                              "only starting, read it again later.");
}
