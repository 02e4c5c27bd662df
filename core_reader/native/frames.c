#include "core_reader/native/frames.h"

#include "core_reader/native/names.h"
#include "core_reader/target/dwarf_scopes.h"

#include <dwarf.h>

bool native_is_library_function(const char *name)
{
    static const char *const prefixes[] = {
        "GC_",          "gc::",  "gc_cleanup::", "gc_allocator", "traceable_allocator",
        "operator new", "std::", "__gnu_cxx::",  "__libc_"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    }
    return g_str_equal(name, "_start");
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    return dwarf_formstring(dwarf_attr_integrate(die, name, &(Dwarf_Attribute){0}));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &(Dwarf_Attribute){0}), &number);
    return number;
}

static const char *function_name(Dwarf_Die *function)
{
    const char *mangled = text_of(function, DW_AT_linkage_name);
    return mangled ? native_name(mangled) : text_of(function, DW_AT_name);
}

/* Removes the compilation directory, which leaves the path as the compiler was given it. */
static const char *without_directory(const char *file, Dwarf_Die *function)
{
    Dwarf_Die unit;
    const char *directory =
        file && dwarf_diecu(function, &unit, NULL, NULL) ? text_of(&unit, DW_AT_comp_dir) : NULL;
    size_t length = directory ? strlen(directory) : 0;
    return length && g_str_has_prefix(file, directory) && file[length] == '/' ? file + length + 1
                                                                              : file;
}

static void move_to_call(struct frame *frame, Dwarf_Die *inlined)
{
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    bool has_files =
        dwarf_diecu(inlined, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0;
    frame->file =
        has_files ? dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL) : NULL;
    frame->line = (int)number_of(inlined, DW_AT_call_line);
}

static void append(GArray *frames, struct frame frame, Dwarf_Die *function)
{
    frame.is_library |= native_is_library_function(frame.function) ||
                        (frame.file && (g_str_has_prefix(frame.file, "/usr/include/") ||
                                        strstr(frame.file, "/include/c++/")));
    frame.file = function ? without_directory(frame.file, function) : frame.file;
    frames_append(frames, frame);
}

/* System libraries get no source lines: their DWARF is large, and they are never call sites. */
void native_frames_append(struct target *target, address pc, bool is_return, GArray *frames)
{
    address inside = pc - is_return;
    const char *path = target_module_path(target, inside);
    struct frame frame = {.is_library = path && native_is_system_file(path)};
    if (path && !frame.is_library)
        target_request_debug_file(target, inside);
    Dwarf_Line *row = NULL;
    g_autoptr(GArray) functions =
        frame.is_library ? NULL : target_functions_at(target, inside, &row);
    if (row && dwarf_lineno(row, &frame.line) == 0)
        frame.file = dwarf_linesrc(row, NULL, NULL);
    for (size_t i = functions ? functions->len : 0; i > 1; i--) {
        Dwarf_Die *inlined = &g_array_index(functions, Dwarf_Die, i - 1);
        frame.function = function_name(inlined) ?: "(inlined)";
        append(frames, frame, inlined);
        move_to_call(&frame, inlined);
    }
    Dwarf_Die *function = functions && functions->len ? (Dwarf_Die *)(void *)functions->data : NULL;
    struct symbol symbol;
    if (target_symbol_at(target, inside, &symbol))
        frame.function = native_name(symbol.name);
    else
        frame.function = function ? function_name(function) : NULL;
    g_autofree char *place = frame.function ? NULL : target_describe_address(target, pc);
    frame.function = frame.function ?: place;
    append(frames, frame, function);
}
