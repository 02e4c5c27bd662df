#include "core_reader/ocaml/bytecode.h"

#include "core_reader/ocaml/marshal.h"
#include "core_reader/ocaml/ocaml.h"

#include <limits.h>

#define MAGIC_PREFIX "Caml1999X"

enum {
    TRAILER_SIZE = 16, /* the number of sections, and the magic */
    SECTION_ENTRY_SIZE = 8,
    OPCODE_COUNT = 160, /* with room to spare */
    MAX_ENVIRONMENT = 4096,
    /* Code further than this past a unit's last event may be of a later unit without -g. */
    MAX_TAIL_SIZE = 1024,
};

/* From caml/instruct.h. The last two have one operand. */
enum { OPCODE_RESTART = 41, OPCODE_GRAB = 42, OPCODE_BRANCH = 84, CODE_WORD = sizeof(int32_t) };

/* Fields of Instruct.debug_event, Location.t and Lexing.position. */
enum { EVENT_OFFSET = 0, EVENT_MODULE = 1, EVENT_LOCATION = 2, EVENT_FUNCTION = 4, EVENT_INFO = 5 };
enum { INFO_STARTS_FUNCTION = 1 }; /* Event_function, as a tagged integer */
enum { LOCATION_START = 0, POSITION_FILE = 0, POSITION_LINE = 1 };

/* A compilation unit. Events carry whole typing environments, so they are parsed on demand. */
struct unit {
    uint64_t start;
    struct cursor marshalled;
    GArray *events;
};

struct bytecode {
    GMappedFile *file;
    struct cursor code;
    GArray *units; /* by start */
};

static bool find_section(GMappedFile *file, const char *name, struct cursor *section)
{
    const uint8_t *start = (const uint8_t *)g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file);
    if (size < TRAILER_SIZE)
        return false;
    struct cursor trailer = {start + size - TRAILER_SIZE, start + size};
    uint64_t count;
    if (!cursor_take(&trailer, 4, &count) ||
        memcmp(trailer.at, MAGIC_PREFIX, strlen(MAGIC_PREFIX)) != 0 ||
        count * SECTION_ENTRY_SIZE > size - TRAILER_SIZE)
        return false;
    const uint8_t *table = start + size - TRAILER_SIZE - count * SECTION_ENTRY_SIZE;
    section->at = table;
    while (count-- > 0) {
        const uint8_t *entry = table + count * SECTION_ENTRY_SIZE;
        uint64_t length;
        if (!cursor_take(&(struct cursor){entry + 4, entry + 8}, 4, &length) ||
            length > (size_t)(section->at - start))
            return false;
        *section = (struct cursor){section->at - length, section->at};
        if (memcmp(entry, name, 4) == 0)
            return true;
    }
    return false;
}

/* The runtime replaces each opcode as it loads the code, so only the operands can be compared. */
static struct error *check_same_code(struct target *target, GMappedFile *file, const char *path)
{
    struct cursor code;
    address start;
    uint64_t size;
    if (!find_section(file, "CODE", &code))
        return error_new("%s is not a bytecode executable.", path);
    TRY(ocaml_global(target, "caml_start_code", &start));
    TRY(ocaml_global(target, "caml_code_size", &size));
    bool is_same = size == (size_t)(code.end - code.at);
    g_autofree uint32_t *loaded = is_same ? g_malloc(size) : NULL;
    if (is_same)
        TRY(target_read(target, start, loaded, size));
    for (size_t i = 0; is_same && i < size / sizeof *loaded; i++) {
        uint32_t word;
        memcpy(&word, code.at + i * sizeof word, sizeof word);
        is_same = word == loaded[i] || word < OPCODE_COUNT;
    }
    return is_same ? NULL : error_new("%s has changed since the program started.", path);
}

static struct error *map_checked(struct target *target, const char *path, GMappedFile **file)
{
    g_autoptr(GMappedFile) mapped = NULL;
    TRY(target_map_file(target, path, &mapped));
    TRY(check_same_code(target, mapped, path));
    *file = g_steal_pointer(&mapped);
    return NULL;
}

/* A core does not record the directory where the program started, so this uses $PWD. */
static char *initial_directory(struct target *target)
{
    address variables;
    address variable;
    if (!succeeded(ocaml_global(target, "environ", &variables)))
        return NULL;
    for (size_t i = 0; i < MAX_ENVIRONMENT; i++) {
        g_autofree char *text = NULL;
        if (!succeeded(target_read_word(target, variables + i * WORD, &variable)) || !variable)
            break;
        if (succeeded(target_read_string(target, variable, PATH_MAX, &text)) &&
            g_str_has_prefix(text, "PWD="))
            return g_strdup(text + strlen("PWD="));
    }
    return NULL;
}

static struct error *map_named_by_runtime(struct target *target,
                                          const struct ocaml_version *version, GMappedFile **file)
{
    address name;
    TRY(ocaml_global(target, version->has_domains ? "caml_params" : "caml_exe_name", &name));
    if (version->has_domains)
        TRY(target_read_word(target, name + version->parameters, &name));
    g_autofree char *path = NULL;
    TRY(target_read_string(target, name, PATH_MAX, &path));
    g_autofree char *directory = g_path_is_absolute(path) ? NULL : initial_directory(target);
    g_autofree char *absolute = directory ? g_build_filename(directory, path, NULL) : NULL;
    if (absolute && succeeded(map_checked(target, absolute, file)))
        return NULL;
    return map_checked(target, path, file);
}

static struct error *map_script(struct target *target, const struct ocaml_version *version,
                                const struct recorded_file *script, GMappedFile **file)
{
    /* Without a process, there is no loaded code to compare the file with. */
    if (target_info(target)->pid == 0 && script) {
        TRY(recorded_file_check(script));
        return target_map_file(target, script->path, file);
    }
    struct error *error = script ? map_checked(target, script->path, file)
                                 : map_named_by_runtime(target, version, file);
    if (error)
        error_advise(error,
                     "Put the original back, or give its root directory with --sysroot DIR.");
    return error;
}

/* Each unit has its start, its events and its source directories. */
static bool index_units(struct cursor section, GArray *units)
{
    uint64_t count;
    if (!cursor_take(&section, 4, &count))
        return false;
    while (count-- > 0) {
        struct unit unit = {0};
        if (!cursor_take(&section, 4, &unit.start))
            return false;
        unit.marshalled = section;
        struct cursor events;
        struct cursor directories;
        if (!marshal_skip(&section, &events) || !marshal_skip(&section, &directories))
            return false;
        g_array_append_val(units, unit);
    }
    return true;
}

/* For units and events alike, whose first field is an offset. */
static int compare_offsets(const void *one, const void *other)
{
    const uint64_t *a = one;
    const uint64_t *b = other;
    return (*a > *b) - (*a < *b);
}

struct error *bytecode_open(struct target *target, const struct ocaml_version *version,
                            const struct recorded_file *script, struct bytecode **bytecode)
{
    GMappedFile *file = NULL;
    TRY(map_script(target, version, script, &file));
    CLEANUP(bytecode) struct bytecode *opened = g_new0(struct bytecode, 1);
    opened->file = file;
    opened->units = g_array_new(false, false, sizeof(struct unit));
    struct cursor section;
    if (!find_section(file, "CODE", &opened->code) || !find_section(file, "DBUG", &section))
        return error_advise(error_new("the program has no debug information."),
                            "Compile and link it with `ocamlc -g`.");
    if (!index_units(section, opened->units))
        return error_new("the program's debug information is damaged.");
    g_array_sort(opened->units, compare_offsets);
    *bytecode = g_steal_pointer(&opened);
    return NULL;
}

void bytecode_destroy(struct bytecode *bytecode)
{
    g_mapped_file_unref(bytecode->file);
    for (size_t i = 0; i < bytecode->units->len; i++)
        g_clear_pointer(&g_array_index(bytecode->units, struct unit, i).events, g_array_unref);
    g_array_unref(bytecode->units);
    g_free(bytecode);
}

static struct bytecode_event read_event(const struct marshal *marshal, marshalled event,
                                        uint64_t unit_start)
{
    marshalled position =
        marshal_field(marshal, marshal_field(marshal, event, EVENT_LOCATION), LOCATION_START);
    const char *function = marshal_string(marshal, marshal_field(marshal, event, EVENT_FUNCTION));
    bool is_named = *function && !g_str_equal(function, "<unknown>");
    return (struct bytecode_event){
        .offset = unit_start + (uint64_t)(marshal_field(marshal, event, EVENT_OFFSET) >> 1),
        .function = is_named ? function
                             : marshal_string(marshal, marshal_field(marshal, event, EVENT_MODULE)),
        .file = marshal_string(marshal, marshal_field(marshal, position, POSITION_FILE)),
        .line = (int)(marshal_field(marshal, position, POSITION_LINE) >> 1),
        .starts_function = marshal_field(marshal, event, EVENT_INFO) == INFO_STARTS_FUNCTION,
    };
}

static int32_t code_word(const struct bytecode *bytecode, uint64_t offset)
{
    int32_t word = 0;
    if (offset + sizeof word <= (size_t)(bytecode->code.end - bytecode->code.at))
        memcpy(&word, bytecode->code.at + offset, sizeof word);
    return word;
}

/* A unit starts with a branch over its functions to its top-level code. That code has no event, so
 * without this one it would seem to belong to the last function. */
static void add_top_level_event(const struct bytecode *bytecode, struct unit *unit,
                                const struct marshal *marshal)
{
    if (unit->events->len == 0 || code_word(bytecode, unit->start) != OPCODE_BRANCH)
        return;
    uint64_t operand = unit->start + CODE_WORD;
    marshalled any_event = marshal_field(marshal, marshal->root, 0);
    struct bytecode_event event = {
        .offset = operand + (uint64_t)code_word(bytecode, operand) * CODE_WORD,
        .function = marshal_string(marshal, marshal_field(marshal, any_event, EVENT_MODULE)),
        .file = read_event(marshal, any_event, 0).file,
    };
    g_array_prepend_val(unit->events, event);
}

static void read_unit(const struct bytecode *bytecode, struct unit *unit)
{
    unit->events = g_array_new(false, false, sizeof(struct bytecode_event));
    CLEANUP(marshal) struct marshal *marshal = NULL;
    if (!succeeded(marshal_read(&unit->marshalled, &marshal)))
        return;
    marshalled list = marshal->root;
    for (; !marshal_is_integer(list) && unit->events->len < marshal->objects->len;
         list = marshal_field(marshal, list, 1)) {
        struct bytecode_event event =
            read_event(marshal, marshal_field(marshal, list, 0), unit->start);
        g_array_append_val(unit->events, event);
    }
    add_top_level_event(bytecode, unit, marshal);
    g_array_sort(unit->events, compare_offsets);
}

/* Counts the elements at or before an offset. Each element begins with its own offset. */
static size_t count_up_to(GArray *array, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = array->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t key;
        memcpy(&key, array->data + middle * g_array_get_element_size(array), sizeof key);
        if (key <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct bytecode_event *bytecode_find(struct bytecode *bytecode, uint64_t offset,
                                           bool is_entry)
{
    size_t units = count_up_to(bytecode->units, offset);
    if (units == 0)
        return NULL;
    struct unit *unit = &g_array_index(bytecode->units, struct unit, units - 1);
    if (!unit->events)
        read_unit(bytecode, unit);
    if (unit->events->len == 0)
        return NULL;
    const struct bytecode_event *events = (const void *)unit->events->data;
    size_t before = count_up_to(unit->events, offset);
    bool is_exact = before > 0 && events[before - 1].offset == offset;
    /* A function's event follows its GRAB. A call's event may follow the PUSH after the call. */
    uint64_t next_offset =
        offset + (code_word(bytecode, offset) == OPCODE_GRAB ? 2 : 1) * CODE_WORD;
    bool takes_next = !is_exact && before < unit->events->len &&
                      (is_entry || events[before].offset == next_offset);
    if (before == 0 || takes_next)
        return &events[before];
    bool is_past_end =
        before == unit->events->len && offset - events[before - 1].offset > MAX_TAIL_SIZE;
    return is_past_end ? NULL : &events[before - 1];
}

struct namesakes bytecode_namesakes(struct bytecode *bytecode, uint64_t offset)
{
    struct namesakes namesakes = {0};
    const struct bytecode_event *own = bytecode_find(bytecode, offset, true);
    /* A partial application starts at the RESTART in front of the function's GRAB. */
    uint64_t body = offset + (code_word(bytecode, offset) == OPCODE_RESTART ? CODE_WORD : 0);
    body += code_word(bytecode, body) == OPCODE_GRAB ? 2 * CODE_WORD : 0;
    /* A functor has no event, so the next function's was found. A lazy has events only later in its
     * body, under the name of the enclosing function. */
    if (!own || (own->starts_function && own->offset != body))
        return namesakes;
    size_t units = count_up_to(bytecode->units, offset);
    const GArray *events = g_array_index(bytecode->units, struct unit, units - 1).events;
    for (size_t i = 0; i < events->len; i++) {
        const struct bytecode_event *event = &g_array_index(events, struct bytecode_event, i);
        if ((event != own && !event->starts_function) ||
            !g_str_equal(event->function, own->function))
            continue;
        namesakes.count++;
        namesakes.on_its_line += event->line == own->line;
        namesakes.position += event->line == own->line && event->offset <= own->offset;
    }
    return namesakes;
}

/* The SYMB section is a Symtable.global_map: a count, and a Map from identifiers to indices. */
GHashTable *bytecode_global_names(struct target *target, const struct ocaml_version *version)
{
    enum { TABLE = 1, LEFT = 0, KEY = 1, INDEX = 2, RIGHT = 3, NAME = 0 };
    GHashTable *names = g_hash_table_new(NULL, NULL);
    g_autoptr(GMappedFile) file = NULL;
    CLEANUP(marshal) struct marshal *marshal = NULL;
    struct cursor section;
    if (!succeeded(map_script(target, version, NULL, &file)) ||
        !find_section(file, "SYMB", &section) || !succeeded(marshal_read(&section, &marshal)))
        return names;
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(marshalled));
    g_array_append_vals(nodes, &(marshalled){marshal_field(marshal, marshal->root, TABLE)}, 1);
    for (size_t i = 0; i < nodes->len && i <= 2 * (size_t)marshal->objects->len; i++) {
        marshalled node = g_array_index(nodes, marshalled, i);
        if (marshal_is_integer(node))
            continue;
        const char *name = marshal_string(
            marshal, marshal_field(marshal, marshal_field(marshal, node, KEY), NAME));
        if (*name)
            g_hash_table_insert(names, GSIZE_TO_POINTER(marshal_field(marshal, node, INDEX) >> 1),
                                (void *)name);
        marshalled children[] = {marshal_field(marshal, node, LEFT),
                                 marshal_field(marshal, node, RIGHT)};
        g_array_append_vals(nodes, children, G_N_ELEMENTS(children));
    }
    return names;
}
