#!/usr/bin/env python3
"""Prints the entry of core_reader/ruby/layout.c for a Ruby that has DWARF.

    usage: tests/tools/ruby_layout.py FILE

FILE is a libruby.so, a ruby executable or a debug file. A default build of Ruby from source has
DWARF, including the macros that some flags need. GDB does the reading.

In the output, CHECK marks a field that this Ruby lacks, which may only have been renamed: if so,
add the new name below. DECIDE marks what a person must look up in Ruby's source. The assertions at
the end hold layout.h's constants against this Ruby; compile them once, and do not commit them.
"""

import os
import sys
from typing import NamedTuple

try:
    import gdb
except ImportError:
    if len(sys.argv) != 2 or not os.path.isfile(sys.argv[1]):
        sys.exit(__doc__)
    os.execvp("gdb", ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off",
                      "-x", __file__, sys.argv[1]])


class Entry(NamedTuple):
    value: object  # None if a person must decide
    comment: str


def decide(question):
    return Entry(None, f"DECIDE: {question}")


def find_struct(names):
    """`names` has a struct's names in different series, with "|" between them."""
    for name in names.split("|"):
        try:
            struct = gdb.lookup_type(f"struct {name}")
        except gdb.error:
            continue
        if struct.fields():
            return struct
    return None


def find_field(struct, path):
    """Returns the offset and type of a field such as "profile.count", or None."""
    position = 0
    for name in path.split("."):
        field = next((each for each in struct.strip_typedefs().fields() if each.name == name), None)
        if field is None:
            return None
        position, struct = position + field.bitpos // 8, field.type
    return position, struct.strip_typedefs()


def measure(names, paths, compute):
    """Applies compute(offset, type) to the first of the fields that the struct has."""
    struct = find_struct(names)
    if struct is None:
        return decide(f"no DWARF for struct {names}")
    for path in paths:
        if found := find_field(struct, path):
            return Entry(compute(*found), f"{struct.tag}.{path}")
    return Entry(0, f"CHECK: {struct.tag} has no {' or '.join(paths)}")


def offset(names, *paths, base=0):
    return measure(names, paths, lambda position, _: base + position)


def end(names, *paths):
    return measure(names, paths, lambda position, type: position + type.sizeof)


def size(names):
    struct = find_struct(names)
    return Entry(struct.sizeof, f"sizeof {struct.tag}") if struct else \
        decide(f"no DWARF for struct {names}")


def constant(*expressions, show=hex):
    for expression in expressions:
        try:
            return Entry(show(int(gdb.parse_and_eval(expression))), expression)
        except gdb.error:
            continue
    return decide(f"{' or '.join(expressions)}; 0 if Ruby lacks it")


def has(names, path):
    entry = measure(names, [path], lambda *_: 1)
    return entry if entry.value is None else Entry(entry.value, f"whether {names} has {path}")


VM, THREAD, CONTEXT = "rb_vm_struct", "rb_thread_struct", "rb_execution_context_struct"
BODY, SPACE, PAGE = "rb_iseq_constant_body", "rb_objspace", "heap_page"
HEAP = "rb_size_pool_struct|rb_heap_struct"

IMEMO_NAMES = {"ment": "METHOD_ENTRY", "parser_strterm": "STRTERM", "callinfo": "CALL_INFO",
               "callcache": "CALL_CACHE", "constcache": "CONSTANT_CACHE",
               "cvar_entry": "VARIABLE_CACHE"}


def imemo_types():
    """A kind that is new in this series gives a name that does not compile."""
    try:
        kinds = {each.enumval: each.name.removeprefix("imemo_")
                 for each in gdb.lookup_type("enum imemo_type").fields()}
    except gdb.error:
        return
    for number in range(16):
        kind = kinds.get(number, "unknown")
        name = IMEMO_NAMES.get(kind, kind.upper())
        yield f"imemo_types[{number}]", Entry(f"IMEMO_{name}", kind)


def value_layout():
    return {
        "nil": constant("RUBY_Qnil"),
        "undefined": constant("RUBY_Qundef"),
        "old_flags": constant("RUBY_FL_PROMOTED"),
        "generic_ivars_flag": constant("RUBY_FL_EXIVAR"),
        "singleton_flag": constant("RUBY_FL_SINGLETON"),
        "shared_flag": constant("RUBY_ELTS_SHARED"),
        "shared_root_flag": constant("RARRAY_SHARED_ROOT_FLAG"),
        "array_length_mask": constant("RARRAY_EMBED_LEN_MASK"),
        "struct_length_mask": constant("RSTRUCT_EMBED_LEN_MASK"),
        "string_length_mask": constant("RSTRING_EMBED_LEN_MASK"),
        "tmpbuf_start": offset("rb_imemo_tmpbuf_struct", "ptr"),
        "tmpbuf_count": offset("rb_imemo_tmpbuf_struct", "cnt"),
        **dict(imemo_types()),
        "hash_is_embedded": decide("does a hash's table follow struct RHash in its slot?"),
        "has_transient_heap": decide("does the source have transient_heap.c?"),
        "data_is_flagged": decide("does RTYPEDDATA_P test a flag?"),
        "generic_ivars_variable": decide("the name of that st_table in variable.c"),
    }


def shape_layout():
    counts = ["next_field_index", "next_iv_index"]
    return {
        "size": size("rb_shape"),
        "parent": offset("rb_shape", "parent_id"),
        "field_count": offset("rb_shape", *counts),
        "count_mask": measure("rb_shape", counts, lambda _, type: hex(256 ** type.sizeof - 1)),
        "capacity": offset("rb_shape", "capacity"),
        "type": offset("rb_shape", "type"),
        "id_mask": constant("SHAPE_ID_OFFSET_MASK", "SHAPE_MASK"),
        "table_type": constant("SHAPE_OBJ_TOO_COMPLEX"),
        "table_flag": constant("SHAPE_ID_FL_TOO_COMPLEX"),
        "embedded_flag": constant("ROBJECT_EMBED"),
        "outside_flag": constant("ROBJECT_HEAP"),
        "variable": decide("the name of the variable that leads to shape_list, in shape.c"),
    }


def class_layout():
    """From 3.2, rb_classext_struct follows struct RClass in the class's slot."""
    extension = offset("RClass", "ptr")
    base = 0 if extension.value else size("RClass").value or 0

    def field(*paths):
        own = offset("RClass", *paths)
        return own if own.value else offset("rb_classext_struct", *paths, base=base)

    return {
        "extension": extension,
        "super": field("super"),
        "methods": field("m_tbl"),
        "constants": field("const_tbl"),
        "callable_methods": field("callable_m_tbl"),
        "call_caches": field("cc_tbl"),
        "variable_caches": field("cvc_tbl"),
        "ivars": field("iv_ptr", "iv_tbl"),
        "fields_object": field("fields_obj"),
        "attached": field("as.singleton_class.attached_object"),
        "includer": field("as.iclass.includer", "includer"),
        "path": field("classpath"),
        "call_caches_are_inline": measure("rb_class_cc_entries", ["entries"],
                                          lambda _, type: int(type.code == gdb.TYPE_CODE_ARRAY)),
    }


def code_layout():
    cache_counts = offset(BODY, "is_size", "ic_size")
    return {
        "frame_size": size("rb_control_frame_struct"),
        "lines": offset(BODY, "insns_info.body"),
        "line_count": offset(BODY, "insns_info.size"),
        "line_index": offset(BODY, "insns_info.succ_index_table"),
        "local_names": offset(BODY, "local_table"),
        "local_count": offset(BODY, "local_table_size"),
        "catch_table": offset(BODY, "catch_table"),
        "parent": offset(BODY, "parent_iseq"),
        "caches": offset(BODY, "is_entries"),
        "cache_counts": cache_counts,
        "cache_kinds": measure(BODY, ["ci_size"], lambda at, _: (at - cache_counts.value) // 4),
        "calls": offset(BODY, "call_data"),
        "call_count": offset(BODY, "ci_size"),
        "values_end": end(BODY, "mandatory_only_iseq"),
        "first_line_is_fixnum": measure(BODY, ["location.first_lineno"],
                                        lambda _, type: int(type.sizeof == 8)),
        "builtin_attributes": decide("the offset of builtin_attrs, if backtraces test C_TRACE"),
        "call_cache_holds_method": decide("does marking a call cache mark its cme_?"),
        "pc_lags": decide("do leaf instructions advance the pc only after they have run?"),
        "hides_rescue_frames": decide("do backtraces leave out rescue and ensure frames?"),
        "hides_internal_frames": decide("do backtraces show <internal: frames as C frames?"),
    }


def thread_layout():
    native = offset(THREAD, "nt")
    return {
        "scan_size": end(THREAD, "name"),
        "context": offset(THREAD, "ec"),
        "native": native,
        "id": offset("rb_native_thread" if native.value else THREAD, "tid"),
        "locals": offset(CONTEXT, "local_storage"),
        "values_end": end(CONTEXT, "private_const_reference"),
        "machine_stack": offset(CONTEXT, "machine.stack_start"),
        "fiber_block": offset("rb_fiber_struct", "first_proc"),
        "has_ports": has("rb_ractor_sync", "ports"),
    }


def space_layout():
    heaps = ["heaps", "size_pools"]
    return {
        "flags": offset(SPACE, "flags"),
        "count": offset(SPACE, "profile.count"),
        "pages": offset(SPACE, "heap_pages.sorted"),
        "pages_have_header": measure(SPACE, ["heap_pages.sorted"], lambda _, type:
                                     int(type.target().code == gdb.TYPE_CODE_STRUCT)),
        "page_size": constant("HEAP_PAGE_SIZE"),
        "page_flags": offset(PAGE, "flags"),
        "page_start": offset(PAGE, "start"),
        "page_marks": offset(PAGE, "mark_bits"),
        "malloc_limit": offset(SPACE, "malloc_params.limit"),
        "malloc_increase": offset(SPACE, "malloc_counters.increase", "malloc_params.increase"),
        "old_malloc_increase": offset(SPACE, "malloc_counters.oldmalloc_increase",
                                      "rgengc.oldmalloc_increase"),
        "old_malloc_limit": offset(SPACE, "rgengc.oldmalloc_increase_limit"),
        "time": offset(SPACE, "profile.marking_time_ns", "profile.total_time_ns"),
        "sweeping_time": offset(SPACE, "profile.sweeping_time_ns"),
        "last_major": offset(SPACE, "rgengc.last_major_gc"),
        "old_objects": offset(SPACE, "rgengc.old_objects"),
        "allocated": offset(SPACE, "total_allocated_objects"),
        "freed": offset(SPACE, "profile.total_freed_objects"),
        "zombies": offset(SPACE, "heap_pages.final_slots"),
        "heaps": offset(SPACE, *heaps),
        "heap_size": size(HEAP),
        "heap_count": measure(SPACE, heaps, lambda _, type: type.range()[1] + 1),
        "heap_slots": offset(HEAP, "total_slots", "eden_heap.total_slots"),
        "heap_tomb_slots": offset(HEAP, "tomb_heap.total_slots"),
        "heap_allocated": offset(HEAP, "total_allocated_objects"),
        "heap_freed": offset(HEAP, "total_freed_objects"),
        "heap_zombies": offset(HEAP, "final_slots_count"),
        "counts_in_batches": has("ractor_newobj_heap_cache|ractor_newobj_size_pool_cache",
                                 "allocated_objects_count"),
    }


def whole_layout():
    parts = {"value": value_layout(), "shape": shape_layout(), "class": class_layout(),
             "code": code_layout(), "thread": thread_layout(), "space": space_layout()}
    return {
        "major": constant("ruby_api_version[0]", show=str),
        "minor": constant("ruby_api_version[1]", show=str),
        "vm_scan_size": end(VM, "global_cc_cache_table"),
        "has_shapes": Entry(int(find_struct("rb_shape") is not None), "whether rb_shape exists"),
        "has_fields_objects": has("rb_classext_struct", "fields_obj"),
        "has_boxes": has(VM, "root_box"),
        "has_tuning_per_heap": decide("does Ruby read RUBY_GC_HEAP_0_INIT_SLOTS?"),
        "ractors": decide("see enum ractor_effect"),
        **{f"{part}.{name}": entry for part, entries in parts.items()
           for name, entry in entries.items()},
    }


def shared_constants():
    return {
        "VM_RACTORS": offset(VM, "ractor.set"),
        "VM_MAIN_RACTOR": offset(VM, "ractor.main_ractor"),
        "VM_MAIN_THREAD": offset(VM, "ractor.main_thread"),
        "VM_LOCK_OWNER": offset(VM, "ractor.sync.lock_owner"),
        "THREAD_SELF": offset(THREAD, "self"),
        "THREAD_VM": offset(THREAD, "vm"),
        "CONTEXT_STACK": offset(CONTEXT, "vm_stack"),
        "CONTEXT_STACK_WORDS": offset(CONTEXT, "vm_stack_size"),
        "CONTEXT_FRAME": offset(CONTEXT, "cfp"),
        "CONTEXT_FIBER": offset(CONTEXT, "fiber_ptr"),
        "CONTEXT_THREAD": offset(CONTEXT, "thread_ptr"),
        "FIBER_SELF": offset("rb_fiber_struct", "cont.self"),
        "FIBER_MACHINE_TOP": offset("rb_fiber_struct", "cont.machine.stack"),
        "FIBER_CONTEXT": offset("rb_fiber_struct", "cont.saved_ec"),
        "ISEQ_BODY": offset("rb_iseq_struct", "body"),
        "BODY_TYPE": offset(BODY, "type"),
        "BODY_CODE_WORDS": offset(BODY, "iseq_size"),
        "BODY_CODE": offset(BODY, "iseq_encoded"),
        "BODY_KEYWORDS": offset(BODY, "param.keyword"),
        "BODY_PATH": offset(BODY, "location.pathobj"),
        "BODY_LABEL": offset(BODY, "location.label"),
        "BODY_FIRST_LINE": offset(BODY, "location.first_lineno"),
        "METHOD_DEFINITION": offset("rb_method_entry_struct", "def"),
        "METHOD_OWNER": offset("rb_method_entry_struct", "owner"),
        "DEFINITION_BODY": offset("rb_method_definition_struct", "body"),
        "DEFINITION_ORIGINAL_ID": offset("rb_method_definition_struct", "original_id"),
        "DATA_POINTER": offset("RData", "data"),
        "REGEXP_SOURCE": offset("RRegexp", "src"),
    }


def print_line(code, entry):
    if entry.value is None:
        print(f"    /* {code.format('?')} {entry.comment} */")
    else:
        print(f"    {code.format(entry.value)} /* {entry.comment} */")


def main():
    if find_struct(VM) is None:
        print(f"{gdb.current_progspace().filename} has no DWARF for Ruby's VM.", file=sys.stderr)
        gdb.execute("quit 1")
    try:
        gdb.execute("list rb_gc_count", to_string=True)  # GDB sees the macros of the listed file
    except gdb.error:
        pass  # the values that need macros are then marked DECIDE
    print("{")
    for name, entry in whole_layout().items():
        print_line(f".{name} = {{}},", entry)
    print("},\n")
    for name, entry in shared_constants().items():
        print_line(f'_Static_assert({name} == {{}}, "{name}");', entry)


main()
