/* Parses the lines of a dump with YAJL. Each line is parsed apart from the others, so that a
 * malformed one costs no more than itself. */
#include "core_reader/model/redaction.h"
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/dump.h"

#include <yajl/yajl_parse.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum key {
    KEY_OTHER,
    KEY_ADDRESS,
    KEY_TYPE,
    KEY_CLASS,
    KEY_REFERENCES,
    KEY_MEMSIZE,
    KEY_SLOT_SIZE,
    KEY_SHAPE_ID,
    KEY_OLD,
    KEY_VALUE,
    KEY_LENGTH,
    KEY_SIZE,
    KEY_SHARED,
    KEY_FROZEN,
    KEY_DEFAULT,
    KEY_NAME,
    KEY_STRUCT,
    KEY_SUPERCLASS,
    KEY_SINGLETON,
    KEY_IMEMO_TYPE,
    KEY_FILE,
    KEY_LINE,
    KEY_METHOD,
    KEY_ROOT,
    KEY_ID,
    KEY_PARENT_ID,
    KEY_EDGE_NAME,
};

enum { LINE_OF_ROOTS = T_MASK + 1, LINE_OF_SHAPE, LINE_OF_NO_TYPE };

struct word {
    const char *text;
    uint8_t value;
};

static const struct word KEYS[] = {
    {"address", KEY_ADDRESS},
    {"type", KEY_TYPE},
    {"class", KEY_CLASS},
    {"references", KEY_REFERENCES},
    {"memsize", KEY_MEMSIZE},
    {"slot_size", KEY_SLOT_SIZE},
    {"shape_id", KEY_SHAPE_ID},
    {"old", KEY_OLD},
    {"value", KEY_VALUE},
    {"length", KEY_LENGTH},
    {"size", KEY_SIZE},
    {"shared", KEY_SHARED},
    {"frozen", KEY_FROZEN},
    {"default", KEY_DEFAULT},
    {"name", KEY_NAME},
    {"struct", KEY_STRUCT},
    {"superclass", KEY_SUPERCLASS},
    {"singleton", KEY_SINGLETON},
    {"imemo_type", KEY_IMEMO_TYPE},
    {"file", KEY_FILE},
    {"line", KEY_LINE},
    {"method", KEY_METHOD},
    {"root", KEY_ROOT},
    {"id", KEY_ID},
    {"parent_id", KEY_PARENT_ID},
    {"edge_name", KEY_EDGE_NAME},
    {0},
};

/* Ruby writes UNKNOWN for the slot that a compaction has moved an object from. */
static const struct word TYPES[] = {
    {"NONE", T_NONE},         {"OBJECT", T_OBJECT},
    {"CLASS", T_CLASS},       {"MODULE", T_MODULE},
    {"FLOAT", T_FLOAT},       {"STRING", T_STRING},
    {"REGEXP", T_REGEXP},     {"ARRAY", T_ARRAY},
    {"HASH", T_HASH},         {"STRUCT", T_STRUCT},
    {"BIGNUM", T_BIGNUM},     {"FILE", T_FILE},
    {"DATA", T_DATA},         {"MATCH", T_MATCH},
    {"COMPLEX", T_COMPLEX},   {"RATIONAL", T_RATIONAL},
    {"SYMBOL", T_SYMBOL},     {"IMEMO", T_IMEMO},
    {"NODE", T_IMEMO},        {"ICLASS", T_ICLASS},
    {"ZOMBIE", T_ZOMBIE},     {"MOVED", T_MOVED},
    {"UNKNOWN", T_MOVED},     {"ROOT", LINE_OF_ROOTS},
    {"SHAPE", LINE_OF_SHAPE}, {0},
};

static const struct word IMEMOS[] = {
    {"env", IMEMO_ENV},
    {"cref", IMEMO_CREF},
    {"svar", IMEMO_SVAR},
    {"throw_data", IMEMO_THROW_DATA},
    {"ifunc", IMEMO_IFUNC},
    {"memo", IMEMO_MEMO},
    {"ment", IMEMO_METHOD_ENTRY},
    {"iseq", IMEMO_ISEQ},
    {"tmpbuf", IMEMO_TMPBUF},
    {"ast", IMEMO_AST},
    {"parser_strterm", IMEMO_STRTERM},
    {"callinfo", IMEMO_CALL_INFO},
    {"callcache", IMEMO_CALL_CACHE},
    {"constcache", IMEMO_CONSTANT_CACHE},
    {"cvar_entry", IMEMO_VARIABLE_CACHE},
    {"fields", IMEMO_FIELDS},
    {0},
};

/* A hash table of words. GHashTable would need a copy of each key, to end it with a NUL. */
struct vocabulary {
    struct entry {
        const char *text;
        uint8_t size, value;
    } entries[UINT8_MAX + 1];
};

static inline uint8_t hash_word(const unsigned char *text, size_t size)
{
    return size ? (uint8_t)(size * 29 + text[0] * 7U + text[size - 1]) : 0;
}

static void vocabulary_fill(struct vocabulary *vocabulary, const struct word *words)
{
    for (; words->text; words++) {
        uint8_t size = (uint8_t)strlen(words->text);
        uint8_t slot = hash_word((const unsigned char *)words->text, size);
        while (vocabulary->entries[slot].text)
            slot++;
        vocabulary->entries[slot] = (struct entry){words->text, size, words->value};
    }
}

static inline uint8_t look_up(const struct vocabulary *vocabulary, const unsigned char *text,
                              size_t size, uint8_t otherwise)
{
    for (uint8_t slot = hash_word(text, size); vocabulary->entries[slot].text; slot++) {
        const struct entry *entry = &vocabulary->entries[slot];
        if (entry->size == size && memcmp(entry->text, text, size) == 0)
            return entry->value;
    }
    return otherwise;
}

struct parser {
    struct dump *dump;
    struct error *error; /* gcwhy's own, such as no memory */
    yajl_handle json;
    struct vocabulary keys, types, imemos;
    GHashTable *sites; /* from `site` to the result of heap_allocation_line */
    GString *site, *file, *method, *name;
    char *unfinished; /* a scratch array: the start of a line that continues in the next piece */
    size_t unfinished_size;
    uint64_t line_number;

    /* The state of the current line. */
    struct line {
        struct dumped object;
        enum key key;
        unsigned depth, finished_objects;
        uint32_t number, id, parent_id;
        bool lacks_references;
    } line;
};

/* Returns 0 for anything but a hexadecimal number with its prefix. */
static inline address parse_address(const unsigned char *text, size_t size)
{
    enum { PREFIX = 2, MAX_DIGITS = 16, LETTER_BIT = 6, LETTER_OFFSET = 9 };
    if (size <= PREFIX || size > PREFIX + MAX_DIGITS || text[1] != 'x')
        return 0;
    address at = 0;
    bool is_valid = true;
    for (size_t i = PREFIX; i < size; i++) {
        is_valid &= g_ascii_isxdigit(text[i]);
        at = at << 4 | ((text[i] & 0xfU) + (text[i] >> LETTER_BIT) * LETTER_OFFSET);
    }
    return is_valid ? at : 0;
}

static struct error *add_ref(struct dump *dump, address to)
{
    if (dump->ref_count == UINT32_MAX)
        return heap_too_large("2^32 references or more");
    TRY(SCRATCH_FIT(dump->refs, dump->ref_count + 1));
    dump->refs[dump->ref_count++] = to;
    return NULL;
}

static struct error *set_super(struct dump *dump, struct dumped *class, address super)
{
    if (class->type != T_CLASS && class->type != T_ICLASS)
        return NULL;
    TRY(SCRATCH_FIT(dump->supers, dump->super_count + 1));
    class->super = (uint32_t)dump->super_count;
    class->flags |= DUMPED_HAS_SUPER;
    dump->supers[dump->super_count++] = super;
    return NULL;
}

static struct error *set_text(struct dump *dump, struct dumped *string, const void *text,
                              size_t size)
{
    if (!dump->text_limit || (string->type != T_STRING && string->type != T_SYMBOL))
        return NULL;
    size_t kept = MIN(size, dump->text_limit);
    TRY(SCRATCH_FIT(dump->texts, dump->texts_size + kept + 1));
    memcpy(dump->texts + dump->texts_size, text, kept);
    string->text = dump->texts_size;
    string->length = (uint32_t)MIN(size, UINT32_MAX);
    string->flags |= DUMPED_HAS_TEXT;
    dump->texts_size += kept;
    return NULL;
}

static void assign(GString *to, const unsigned char *text, size_t size)
{
    g_string_append_len(g_string_truncate(to, 0), (const char *)text, (gssize)size);
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    struct parser *parser = context;
    struct dumped *object = &parser->line.object;
    switch (parser->line.key) {
    case KEY_REFERENCES:
        parser->error = add_ref(parser->dump, parse_address(text, size));
        break;
    case KEY_ADDRESS:
        object->at = parse_address(text, size);
        break;
    case KEY_TYPE: /* the first one counts, since it tells what the unions hold */
        if (object->type == LINE_OF_NO_TYPE)
            object->type = look_up(&parser->types, text, size, LINE_OF_NO_TYPE);
        break;
    case KEY_CLASS:
        object->class = parse_address(text, size);
        break;
    case KEY_VALUE:
        parser->error = set_text(parser->dump, object, text, size);
        break;
    case KEY_SUPERCLASS:
        parser->error = set_super(parser->dump, object, parse_address(text, size));
        break;
    case KEY_IMEMO_TYPE:
        object->imemo = look_up(&parser->imemos, text, size, IMEMO_UNKNOWN);
        break;
    case KEY_DEFAULT:
        object->flags |= DUMPED_HAS_DEFAULT;
        break;
    case KEY_FILE:
        assign(parser->file, text, size);
        break;
    case KEY_METHOD:
        assign(parser->method, text, size);
        break;
    case KEY_NAME:
    case KEY_STRUCT:
    case KEY_ROOT:
    case KEY_EDGE_NAME:
        assign(parser->name, text, size);
        break;
    default:
        break;
    }
    return !parser->error;
}

static int on_integer(void *context, long long signed_number)
{
    struct line *line = &((struct parser *)context)->line;
    struct dumped *object = &line->object;
    uint64_t number = (uint64_t)MAX(signed_number, 0);
    uint32_t small = (uint32_t)MIN(number, UINT32_MAX);
    if (line->key == KEY_MEMSIZE)
        object->memsize = number >> INDEX_ADDRESS_BITS ? 0 : number;
    else if (line->key == KEY_SLOT_SIZE && number >= BASE_SLOT_SIZE && number <= UINT16_MAX)
        object->slot_size = (uint16_t)number;
    else if (line->key == KEY_SHAPE_ID && object->type == T_OBJECT)
        object->shape = small;
    else if ((line->key == KEY_LENGTH && object->type == T_ARRAY) ||
             (line->key == KEY_SIZE && object->type == T_HASH))
        object->length = small;
    else if (line->key == KEY_LINE)
        line->number = MIN(small, INT32_MAX);
    else if (line->key == KEY_ID)
        line->id = small;
    else if (line->key == KEY_PARENT_ID)
        line->parent_id = small;
    return true;
}

static int on_boolean(void *context, int is_true)
{
    struct line *line = &((struct parser *)context)->line;
    if (is_true)
        line->object.flags |= line->key == KEY_OLD         ? DUMPED_IS_OLD
                              : line->key == KEY_SHARED    ? DUMPED_IS_SHARED
                              : line->key == KEY_FROZEN    ? DUMPED_IS_FROZEN
                              : line->key == KEY_SINGLETON ? DUMPED_IS_SINGLETON
                                                           : 0;
    return true;
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    struct parser *parser = context;
    enum key key = look_up(&parser->keys, text, size, KEY_OTHER);
    parser->line.key = parser->line.depth == 1 || key == KEY_OLD ? key : KEY_OTHER;
    return true;
}

static int on_start_of_object(void *context)
{
    struct line *line = &((struct parser *)context)->line;
    line->depth++;
    return line->finished_objects == 0;
}

static int on_end_of_object(void *context)
{
    struct line *line = &((struct parser *)context)->line;
    line->finished_objects += --line->depth == 0;
    line->key = KEY_OTHER;
    return true;
}

static int on_end_of_array(void *context)
{
    ((struct parser *)context)->line.key = KEY_OTHER;
    return true;
}

static void restart_json(struct parser *parser)
{
    static const yajl_callbacks callbacks = {
        .yajl_boolean = on_boolean,
        .yajl_integer = on_integer,
        .yajl_string = on_string,
        .yajl_start_map = on_start_of_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end_of_object,
        .yajl_end_array = on_end_of_array,
    };
    g_clear_pointer(&parser->json, yajl_free);
    parser->json = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(parser->json, yajl_allow_multiple_values, 1);
    yajl_config(parser->json, yajl_dont_validate_strings, 1); /* names are in any encoding */
    parser->line.depth = parser->line.finished_objects = 0;
    parser->line.key = KEY_OTHER;
}

/* Whether the text completes a JSON object. If not, the caller must call restart_json. */
static bool feed(struct parser *parser, const char *text, size_t size)
{
    return yajl_parse(parser->json, (const unsigned char *)text, size) == yajl_status_ok &&
           parser->line.finished_objects == 1 && text[size - 1] == '}';
}

/* Forgets the value in which the syntax error was, since it may be incomplete. */
static void forget_last_value(struct parser *parser)
{
    enum key key = parser->line.key;
    if (key == KEY_FILE)
        g_string_truncate(parser->file, 0);
    else if (key == KEY_METHOD)
        g_string_truncate(parser->method, 0);
    else if (key == KEY_NAME || key == KEY_STRUCT || key == KEY_EDGE_NAME)
        g_string_truncate(parser->name, 0);
    parser->line.lacks_references |= key == KEY_REFERENCES;
}

/* Ruby escapes no names of files or classes, and 3.0 and 3.1 write stray bytes for a method's name
 * that is not ASCII. This keeps the members before a syntax error, and goes on at a later one. */
static bool parse_malformed(struct parser *parser, const char *text, const char *end)
{
    static const char *const members[] = {"\"references\":[", "\"generation\":", "\"memsize\":"};
    bool is_finished = false;
    for (size_t i = 0; i < G_N_ELEMENTS(members) && !is_finished && !parser->error; i++) {
        size_t parsed = MIN(yajl_get_bytes_consumed(parser->json), (size_t)(end - text));
        const char *member =
            memmem(text + parsed, (size_t)(end - text) - parsed, members[i], strlen(members[i]));
        if (!member)
            continue;
        forget_last_value(parser);
        restart_json(parser);
        yajl_parse(parser->json, (const unsigned char *)"{", 1);
        text = member;
        is_finished = feed(parser, text, (size_t)(end - text));
    }
    if (!is_finished) {
        forget_last_value(parser);
        restart_json(parser);
    }
    return is_finished && !parser->line.lacks_references;
}

static int32_t allocation_of(struct parser *parser)
{
    const char *file = parser->file->str;
    const char *method = parser->dump->keeps_program_data ? parser->method->str : UNNAMED_METHOD;
    GString *site = g_string_assign(parser->site, file);
    g_string_append(g_string_append_c(site, '\n'), method);
    g_string_append_c(site, '\n');
    for (uint32_t rest = parser->line.number; rest; rest /= 10) /* printf is too slow here */
        g_string_append_c(site, (char)('0' + rest % 10));
    int32_t allocation = GPOINTER_TO_INT(g_hash_table_lookup(parser->sites, site->str));
    if (!allocation) {
        struct frame frame = {*method ? method : "(no method)", file, (int)parser->line.number,
                              ruby_file_is_library(file)};
        allocation = heap_allocation_line(parser->dump->heap, frame);
        g_hash_table_insert(parser->sites, g_strdup(site->str), GINT_TO_POINTER(allocation));
    }
    return allocation;
}

static const char *name_in_line(const struct parser *parser)
{
    return parser->name->len ? intern_text(parser->name->str) : NULL;
}

static struct error *add_object(struct parser *parser)
{
    struct dump *dump = parser->dump;
    struct dumped *object = &parser->line.object;
    if (dump->count == HEAP_MAX_OBJECTS)
        return heap_too_large("2^31 objects or more");
    if (dumped_is_module(object) || object->type == T_DATA)
        object->name = name_in_line(parser);
    if (parser->file->len)
        object->allocation = allocation_of(parser);
    TRY(SCRATCH_FIT(dump->objects, dump->count + 1));
    dump->objects[dump->count++] = *object;
    return NULL;
}

static void add_roots(struct parser *parser)
{
    struct dump *dump = parser->dump;
    struct dumped_roots roots = {name_in_line(parser) ?: intern_text("vm"),
                                 parser->line.object.first_ref, parser->line.object.ref_count};
    if (dump->count > 0 && dump->roots->len > 0 &&
        roots.category == g_array_index(dump->roots, struct dumped_roots, 0).category)
        dump->next_dump_line = parser->line_number;
    else
        g_array_append_val(dump->roots, roots);
}

static void add_shape(struct parser *parser)
{
    struct dumped_shape shape = {parser->line.parent_id, name_in_line(parser)};
    g_hash_table_insert(parser->dump->shapes, GUINT_TO_POINTER(parser->line.id),
                        g_memdup2(&shape, sizeof shape));
}

/* Returns false if the line describes nothing. */
static bool store_line(struct parser *parser)
{
    struct dumped *object = &parser->line.object;
    object->ref_count = (uint32_t)parser->dump->ref_count - object->first_ref;
    if (object->type == LINE_OF_ROOTS)
        add_roots(parser);
    else if (object->type == LINE_OF_SHAPE)
        add_shape(parser);
    else if (object->type == LINE_OF_NO_TYPE || !object->at || object->at % HEAP_UNIT ||
             object->at >> INDEX_ADDRESS_BITS)
        return false;
    else if (object->type != T_NONE) /* `full: true` lists the free slots */
        parser->error = add_object(parser);
    return true;
}

static void start_line(struct parser *parser)
{
    parser->line = (struct line){.object = {.first_ref = (uint32_t)parser->dump->ref_count,
                                            .slot_size = BASE_SLOT_SIZE,
                                            .type = LINE_OF_NO_TYPE,
                                            .imemo = IMEMO_UNKNOWN}};
    GString *texts[] = {parser->file, parser->method, parser->name};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (texts[i]->len)
            g_string_truncate(texts[i], 0);
    }
}

static struct error *parse_line(struct parser *parser, const char *text, size_t size, bool is_last)
{
    struct dump *dump = parser->dump;
    parser->line_number++;
    while (size > 0 && g_ascii_isspace(text[size - 1]))
        size--;
    if (size == 0)
        return NULL;
    start_line(parser);
    bool is_whole = feed(parser, text, size) || parse_malformed(parser, text, text + size);
    TRY(g_steal_pointer(&parser->error));
    if (is_last && !is_whole && *text == '{')
        dump->is_cut_short = true;
    else if (!(store_line(parser) && is_whole) && dump->skipped_lines++ == 0)
        dump->first_skipped_line = parser->line_number;
    return g_steal_pointer(&parser->error);
}

static struct error *keep_unfinished(struct parser *parser, const char *text, size_t size)
{
    TRY(SCRATCH_FIT(parser->unfinished, parser->unfinished_size + size + 1));
    memcpy(parser->unfinished + parser->unfinished_size, text, size);
    parser->unfinished_size += size;
    return NULL;
}

/* The stray bytes in a method's name are a NUL and five more, of which any may be a newline.
 * A file that was saved on Windows has two bytes for each newline. */
static bool ends_in_stray_bytes(const char *text, size_t size)
{
    enum { STRAY_BYTES = 5 };
    size_t count = MIN(size, 2 * STRAY_BYTES);
    return memchr(text + size - count, '\0', count);
}

/* Takes text that ends at a newline. A line that is all in one piece is parsed where it is. */
static struct error *end_line(struct parser *parser, const char *text, size_t size)
{
    if (!parser->unfinished_size && !ends_in_stray_bytes(text, size))
        return parse_line(parser, text, size, false);
    TRY(keep_unfinished(parser, text, size));
    if (ends_in_stray_bytes(parser->unfinished, parser->unfinished_size)) {
        parser->line_number++;
        return keep_unfinished(parser, " ", 1);
    }
    size = parser->unfinished_size;
    parser->unfinished_size = 0;
    return parse_line(parser, parser->unfinished, size, false);
}

static struct error *parse_piece(struct parser *parser, const char *text, const char *end)
{
    for (const char *newline; !parser->dump->next_dump_line; text = newline + 1) {
        newline = memchr(text, '\n', (size_t)(end - text));
        if (!newline)
            return keep_unfinished(parser, text, (size_t)(end - text));
        TRY(end_line(parser, text, (size_t)(newline - text)));
    }
    return NULL;
}

static void parser_clear(struct parser *parser)
{
    yajl_free(parser->json);
    g_hash_table_unref(parser->sites);
    g_string_free(parser->site, true);
    g_string_free(parser->file, true);
    g_string_free(parser->method, true);
    g_string_free(parser->name, true);
    scratch_clear(&parser->unfinished);
}

static const char *start_of_text(const struct input *input)
{
    const char *text = (const char *)input->piece;
    size_t size = strlen(BYTE_ORDER_MARK);
    return input->size >= size && memcmp(text, BYTE_ORDER_MARK, size) == 0 ? text + size : text;
}

/* A dump that was written to standard output may follow some lines of a log. */
bool dump_is_recognised(const struct input *input)
{
    const char *text = start_of_text(input);
    size_t size = strnlen(text, input->size - (size_t)(text - (const char *)input->piece));
    g_autoptr(GRegex) first_line =
        g_regex_new("^[ \\t]*\\{ ?\"(type\" ?: ?\"ROOT\"|address\" ?: ?\"0x)",
                    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    return g_regex_match_full(first_line, text, (gssize)size, 0, 0, NULL, NULL);
}

struct error *dump_parse(struct dump *dump, struct input *input)
{
    __attribute__((cleanup(parser_clear))) struct parser parser = {
        .dump = dump,
        .sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .site = g_string_new(NULL),
        .file = g_string_new(NULL),
        .method = g_string_new(NULL),
        .name = g_string_new(NULL),
    };
    vocabulary_fill(&parser.keys, KEYS);
    vocabulary_fill(&parser.types, TYPES);
    vocabulary_fill(&parser.imemos, IMEMOS);
    restart_json(&parser);
    const char *piece = (const char *)input->piece;
    TRY(parse_piece(&parser, start_of_text(input), piece + input->size));
    while (!input_has_ended(input) && !dump->next_dump_line) {
        TRY(input_report_progress(input, "Reading the dump"));
        TRY(input_advance(input));
        TRY(parse_piece(&parser, piece, piece + input->size));
    }
    dump->is_cut_short = input->is_cut_short && !dump->next_dump_line;
    return parse_line(&parser, parser.unfinished, parser.unfinished_size, true);
}
