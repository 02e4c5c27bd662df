/* What the VM's own objects refer to: code, method entries, environments and caches.
 * Where all that a struct can point to is held by it, each of its words is tried. That is exact,
 * since its other words are numbers or point outside the heap. */
#include "core_reader/ruby/graph.h"

#include "core_reader/ruby/frames.h"

static void add_keyword_defaults(struct graph *graph, address keywords)
{
    enum { COUNT = 0, REQUIRED = 4, DEFAULTS = 24 };
    struct vm *vm = graph->vm;
    if (keywords)
        link_words(graph, vm_word(vm, keywords + DEFAULTS),
                   vm_int(vm, keywords + COUNT) - vm_int(vm, keywords + REQUIRED), "(literal)");
}

static void add_handlers(struct graph *graph, address table)
{
    enum { ENTRIES = 4, ENTRY_WORDS = 4 }; /* the table is packed */
    if (table)
        link_words(graph, table + ENTRIES, (uint64_t)vm_int(graph->vm, table) * ENTRY_WORDS,
                   "(handler)");
}

static void add_iseq_refs(struct graph *graph, const struct object *iseq)
{
    enum { WRAPPER = 8, CACHE_WORDS = 2, CALL_WORDS = 2 };
    struct vm *vm = graph->vm;
    const struct code_layout *layout = &vm->layout->code;
    link_word(graph, field_of(vm, iseq, WRAPPER), "(wrapper)");
    address body = field_of(vm, iseq, ISEQ_BODY);
    if (!body)
        return;
    uint64_t caches = 0;
    for (size_t i = 0; i < layout->cache_kinds; i++)
        caches += vm_int(vm, body + layout->cache_counts + i * sizeof(uint32_t));
    link_words(graph, body, layout->values_end / WORD, "(field)");
    link_words(graph, vm_word(vm, body + BODY_CODE), vm_int(vm, body + BODY_CODE_WORDS),
               "(literal)");
    link_words(graph, vm_word(vm, body + layout->caches), caches * CACHE_WORDS, "(cache)");
    link_words(graph, vm_word(vm, body + layout->calls),
               (uint64_t)vm_int(vm, body + layout->call_count) * CALL_WORDS, "(call)");
    add_keyword_defaults(graph, vm_word(vm, body + BODY_KEYWORDS));
    add_handlers(graph, vm_word(vm, body + layout->catch_table));
}

struct environment {
    struct graph *graph;
    address body, env;
    uint64_t local_count;
};

static void take_env_word(void *context, uint64_t index, uint64_t word)
{
    const struct environment *environment = context;
    if (index < environment->local_count)
        closure_add_local(environment->graph, environment->body, environment->env, index, word);
    else
        link_word(environment->graph, word, "(method)");
}

static void add_env_refs(struct graph *graph, const struct object *object)
{
    enum { ISEQ = 8, POINTER = 16, WORDS = 24, WORD_COUNT = 32 };
    struct vm *vm = graph->vm;
    address env = field_of(vm, object, POINTER);
    address words = field_of(vm, object, WORDS);
    if (!env)
        return;
    address body = iseq_body(vm, field_of(vm, object, ISEQ));
    uint64_t locals = local_count(vm, body);
    bool has_its_locals = words + locals * WORD == env + ENV_METHOD;
    vm_each_word(vm, words, (uint32_t)field_of(vm, object, WORD_COUNT), take_env_word,
                 &(struct environment){graph, body, env, has_its_locals ? locals : 0});
    link_word(graph, field_of(vm, object, ISEQ), "(code)");
    address outer = vm_word(vm, env + ENV_PREVIOUS) & ~(address)ENV_PREVIOUS_TAG;
    if (!(vm_word(vm, env + ENV_FLAGS) & ENV_IS_LOCAL) && outer)
        link_word(graph, vm_word(vm, outer + ENV_OBJECT), "(outer scope)");
}

static void add_method_refs(struct graph *graph, const struct object *entry)
{
    enum { CLASS = 8, BODY_VALUES = 2 };
    struct vm *vm = graph->vm;
    link_word(graph, field_of(vm, entry, CLASS), "(class)");
    link_word(graph, field_of(vm, entry, METHOD_OWNER), "(owner)");
    address definition = field_of(vm, entry, METHOD_DEFINITION);
    if (definition)
        link_words(graph, definition + DEFINITION_BODY, BODY_VALUES, "(body)");
}

/* A buffer of C code, which the collector too can only guess at. 4.0 moved its fields. */
static void add_buffer_guesses(struct graph *graph, const struct object *buffer)
{
    struct vm *vm = graph->vm;
    bool is_short = vm->layout->class.fields_object;
    address start = field_of(vm, buffer, is_short ? 8 : 16);
    uint64_t count = field_of(vm, buffer, is_short ? 16 : 32);
    guess_in_words(graph, (struct range){start, start + count * WORD}, "(word)");
}

static void add_slot_words(struct graph *graph, const struct object *imemo, size_t first,
                           size_t end)
{
    for (size_t i = first; i < end; i++)
        link_word(graph, imemo->words[i], "(field)");
}

void imemo_add_refs(struct graph *graph, const struct object *imemo)
{
    enum { SLOT_WORDS = BASE_SLOT_SIZE / WORD, CONSTANT_VALUE = 1, CACHED_METHOD = 2 };
    enum { THROWN = 2, BLOCK_DATA = 3 };
    switch (imemo_type_of(graph->vm, imemo)) {
    case IMEMO_ISEQ:
        add_iseq_refs(graph, imemo);
        break;
    case IMEMO_ENV:
        add_env_refs(graph, imemo);
        break;
    case IMEMO_METHOD_ENTRY:
        add_method_refs(graph, imemo);
        break;
    case IMEMO_CREF:
    case IMEMO_SVAR:
    case IMEMO_MEMO:
    case IMEMO_VARIABLE_CACHE:
        add_slot_words(graph, imemo, 1, SLOT_WORDS);
        break;
    case IMEMO_THROW_DATA:
        add_slot_words(graph, imemo, THROWN, THROWN + 1);
        break;
    case IMEMO_IFUNC:
        add_slot_words(graph, imemo, BLOCK_DATA, BLOCK_DATA + 1);
        break;
    case IMEMO_CALL_CACHE:
        if (graph->vm->layout->code.call_cache_holds_method)
            add_slot_words(graph, imemo, CACHED_METHOD, CACHED_METHOD + 1);
        break;
    case IMEMO_CONSTANT_CACHE: /* the constant itself explains more, for as long as there is one */
        link_guess(graph, imemo->words[CONSTANT_VALUE], "(cached constant)");
        break;
    case IMEMO_TMPBUF:
        add_buffer_guesses(graph, imemo);
        break;
    case IMEMO_CALL_INFO:
        break;
    default:
        guess_in_struct(graph, imemo->at + WORD, imemo->size - WORD);
    }
}
