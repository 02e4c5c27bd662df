/* Adds the references of T_IMEMO objects: bytecode, method entries, environments and caches. For
 * many of their structs every word is tried. That is exact, since the words that are not references
 * are numbers or point outside the heap. */
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/graph.h"

static void add_keyword_defaults(struct graph *graph, address keywords)
{
    enum { COUNT = 0, REQUIRED = 4, DEFAULTS = 24 };
    struct vm *vm = graph->vm;
    if (keywords)
        link_words(graph, vm_word(vm, keywords + DEFAULTS),
                   vm_int(vm, keywords + COUNT) - vm_int(vm, keywords + REQUIRED), "(literal)");
}

static void add_catch_table(struct graph *graph, address table)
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
    add_catch_table(graph, vm_word(vm, body + layout->catch_table));
}

struct environment {
    struct graph *graph;
    struct local_scope scope;
    uint64_t local_count;
};

static void visit_env_word(void *context, uint64_t index, uint64_t word)
{
    const struct environment *environment = context;
    if (index < environment->local_count)
        add_local(environment->graph, &environment->scope, index, word);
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
    vm_each_word(vm, words, (uint32_t)field_of(vm, object, WORD_COUNT), visit_env_word,
                 &(struct environment){graph, {body, env}, has_its_locals ? locals : 0});
    link_word(graph, field_of(vm, object, ISEQ), "(code)");
    address outer = outer_env(vm, env);
    if (outer)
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

/* A temporary buffer of C code. Ruby's collector also scans it conservatively. */
static void add_buffer_guesses(struct graph *graph, const struct object *buffer)
{
    const struct value_layout *layout = &graph->vm->layout->value;
    address start = field_of(graph->vm, buffer, layout->tmpbuf_start);
    uint64_t count = field_of(graph->vm, buffer, layout->tmpbuf_count);
    guess_in_words(graph, (struct range){start, start + count * WORD}, "(word)");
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
        for (size_t i = 1; i < SLOT_WORDS; i++)
            link_word(graph, imemo->words[i], "(field)");
        break;
    case IMEMO_THROW_DATA:
        link_word(graph, imemo->words[THROWN], "(field)");
        break;
    case IMEMO_IFUNC:
        link_word(graph, imemo->words[BLOCK_DATA], "(field)");
        break;
    case IMEMO_CALL_CACHE:
        if (graph->vm->layout->code.call_cache_holds_method)
            link_word(graph, imemo->words[CACHED_METHOD], "(field)");
        break;
    case IMEMO_CONSTANT_CACHE: /* a guess, so that the constant is the preferred path */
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
