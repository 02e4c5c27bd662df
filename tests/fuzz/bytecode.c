/* The input is an OCaml bytecode executable, whose debug section is searched. */
#include "core_reader/ocaml/bytecode.h"
#include "tests/fuzz/harness.h"

#include <sys/stat.h>

enum { CODE_WORD = 4, SEARCHED_SIZE = 2048 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct recorded_file file = {input_file(bytes, size), (int64_t)size};
    struct stat status = {0};
    stat(file.path, &status);
    file.modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;

    CLEANUP(target) struct target *target = target_create_from_files();
    CLEANUP(bytecode) struct bytecode *bytecode = NULL;
    if (!succeeded(bytecode_open(target, ocaml_version_named("5.3"), &file, &bytecode)))
        return 0;
    for (uint64_t offset = 0; offset < SEARCHED_SIZE; offset += CODE_WORD) {
        bytecode_find(bytecode, offset, false);
        bytecode_find(bytecode, offset, true);
    }
    return 0;
}
