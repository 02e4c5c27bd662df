/* Reads the ELF notes of a core: the threads, the mapped files and the command line. */
#include "core_reader/target/core.h"

#include "core_reader/base/word.h"

#include <sys/procfs.h>

enum {
    MOST_START_UP_WORDS = 1 << 16, /* pointers to arguments and variables */
    LONGEST_COMMAND = 1 << 17,
};

/* NT_FILE is a header, its entries, and then their paths. */
struct file_list_header {
    uint64_t count, offset_unit;
};

struct file_list_entry {
    uint64_t start, end, offset;
};

/* A thread's other notes follow its NT_PRSTATUS. */
static uint64_t word_of_thread(struct notes rest, uint32_t type)
{
    uint64_t word = 0;
    for (struct note note; type && notes_next(&rest, &note) && note.type != NT_PRSTATUS;)
        if (note.type == type && g_str_equal(note.owner, "LINUX") && note.size >= sizeof word)
            memcpy(&word, note.bytes, sizeof word);
    return word;
}

static bool read_thread(struct target *target, const struct note *note, struct notes rest)
{
    /* The fields before the registers are alike on all 64-bit processors. */
    struct elf_prstatus status;
    size_t start = offsetof(struct elf_prstatus, pr_reg);
    uint64_t registers[MAX_KERNEL_REGISTERS] = {0};
    size_t size = target->arch->kernel_register_count * sizeof *registers;
    if (note->size < start + size)
        return false;
    memcpy(&status, note->bytes, start);
    memcpy(registers, note->bytes + start, size);
    for (size_t i = 0; i < G_N_ELEMENTS(target->arch->further_notes); i++)
        registers[target->arch->kernel_register_count + i] =
            word_of_thread(rest, target->arch->further_notes[i]);
    target_add_thread(target, status.pr_pid, registers);
    return true;
}

static bool read_identity(struct target *target, const struct note *note)
{
    struct elf_prpsinfo identity;
    if (note->size < sizeof identity)
        return false;
    memcpy(&identity, note->bytes, sizeof identity);
    g_autofree char *command = g_strndup(identity.pr_psargs, sizeof identity.pr_psargs);
    target->info.command = target_keep_string(target, g_strchomp(command));
    target->info.pid = identity.pr_pid;
    target->info.parent_pid = identity.pr_ppid;
    return true;
}

static bool read_file_list(struct target *target, const struct note *note)
{
    struct file_list_header header;
    struct file_list_entry entry;
    if (note->size < sizeof header)
        return false;
    memcpy(&header, note->bytes, sizeof header);
    if (header.count > (note->size - sizeof header) / sizeof entry)
        return false;
    const uint8_t *entries = note->bytes + sizeof header;
    const char *path = (const char *)entries + header.count * sizeof entry;
    const char *end = (const char *)note->bytes + note->size;
    for (size_t i = 0; i < header.count; i++, path += strlen(path) + 1) {
        if (!memchr(path, '\0', end - path))
            return false;
        memcpy(&entry, entries + i * sizeof entry, sizeof entry);
        target_add_mapping(target, (struct mapping){entry.start, entry.end,
                                                    entry.offset * header.offset_unit, path});
    }
    return true;
}

static bool is_core_note(const struct note *note, uint32_t type)
{
    return note->type == type && g_str_equal(note->owner, "CORE");
}

struct error *core_read_notes(struct target *target, struct notes notes,
                              struct note *auxiliary_vector)
{
    const char *name = target->info.name;
    struct note note;
    /* The pid comes first, since it tells which thread is the main one. */
    for (struct notes rest = notes; notes_next(&rest, &note);)
        if (is_core_note(&note, NT_PRPSINFO) && !read_identity(target, &note))
            return core_damaged(name, "its note on the process is too short");
    while (notes_next(&notes, &note)) {
        if (is_core_note(&note, NT_PRSTATUS) && !read_thread(target, &note, notes))
            return core_damaged(name, "a note on a thread is too short");
        if (is_core_note(&note, NT_FILE) && !read_file_list(target, &note))
            return core_damaged(name, "its list of mapped files is malformed");
        if (is_core_note(&note, NT_AUXV))
            *auxiliary_vector = note;
    }
    if (notes.size >= sizeof(Elf64_Nhdr))
        return core_damaged(name, "a note is longer than its segment");
    return NULL;
}

/* From low to high, the initial stack holds argc, argv, the environment, the auxiliary vector and
 * AT_RANDOM's bytes. Below the vector, argc is the first word that is not NULL or a pointer. */
static bool find_argument_count(struct target *target, const struct note *vector, address *at,
                                uint64_t *count)
{
    Elf64_auxv_t entry;
    if (vector->size < sizeof entry)
        return false;
    bool is_below_vector = false;
    *at = auxiliary_value(vector->bytes, vector->size, AT_RANDOM) / WORD * WORD;
    for (size_t i = 0; i < MOST_START_UP_WORDS; i++) {
        *at -= WORD;
        if (!succeeded(target_read(target, *at, &entry, sizeof entry)))
            return false;
        *count = entry.a_type;
        if (is_below_vector && *count > 0 && *count < MOST_START_UP_WORDS)
            return true;
        is_below_vector |= memcmp(&entry, vector->bytes, sizeof entry) == 0;
    }
    return false;
}

void core_complete_command(struct target *target, const struct note *auxiliary_vector)
{
    address at = 0;
    uint64_t count = 0;
    if (!find_argument_count(target, auxiliary_vector, &at, &count))
        return;
    g_autoptr(GString) command = g_string_new(NULL);
    for (size_t i = 1; i <= count && command->len < LONGEST_COMMAND; i++) {
        address pointer = 0;
        g_autofree char *argument = NULL;
        if (!succeeded(target_read_word(target, at + i * WORD, &pointer)) ||
            !succeeded(target_read_string(target, pointer, LONGEST_COMMAND, &argument)))
            return;
        g_string_append_printf(command, i > 1 ? " %s" : "%s", argument);
    }
    /* A program may have rewritten its arguments. */
    if (g_str_has_prefix(command->str, target->info.command))
        target->info.command = target_keep_string(target, command->str);
}
