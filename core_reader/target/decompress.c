/* Unpacks a compressed or piped core into a sparse temporary file. The file has no name, so nobody
 * else can open it and nothing is left behind. */
#include "core_reader/target/core.h"

#include "core_reader/base/progress.h"
#include "core_reader/base/scratch.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { BYTES_BETWEEN_CHECKS = 64 << 20 };

static const uint64_t MAX_UNPACKED_SIZE = UINT64_C(1) << 40;

struct output {
    const char *name; /* of the core */
    int file;
    uint64_t size;          /* so far, with holes */
    uint64_t declared_size; /* by the core's program headers */
    uint64_t stored, checked_up_to, room;
};

static struct error *no_room(const struct output *output, const char *reason)
{
    return error_advise(
        error_new("cannot unpack %s into %s: %s.", output->name, scratch_directory(), reason),
        "Set TMPDIR to a directory on a disk with room.");
}

/* Checks that there is room for more bytes, and leaves some for a program that is still running. */
static struct error *reserve(struct output *output, size_t size)
{
    output->stored += size;
    if (output->stored > output->room)
        return no_room(output, "it would take over three quarters of the free space");
    if (output->stored < output->checked_up_to + BYTES_BETWEEN_CHECKS)
        return NULL;
    output->checked_up_to = output->stored;
    return error_context(scratch_check_file(scratch_directory(), BYTES_BETWEEN_CHECKS),
                         "cannot unpack %s", output->name);
}

static struct error *write_run(struct output *output, const uint8_t *bytes, size_t size)
{
    TRY(reserve(output, size));
    for (ssize_t count; size > 0; bytes += count, size -= (size_t)count) {
        count = pwrite(output->file, bytes, size, (off_t)output->size);
        if (count < 0)
            return no_room(output, g_strerror(errno));
        output->size += (size_t)count;
    }
    return NULL;
}

/* The length of the leading run of zero pages, or with `of_zeros` false of non-zero pages. */
static size_t measure_run(const uint8_t *bytes, size_t size, bool of_zeros)
{
    size_t length = 0;
    while (length < size &&
           is_all_zeros(bytes + length, MIN(size - length, SMALLEST_PAGE)) == of_zeros)
        length += SMALLEST_PAGE;
    return MIN(length, size);
}

static struct error *write_sparsely(struct output *output, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t filled = measure_run(bytes + done, size - done, false);
        TRY(write_run(output, bytes + done, filled));
        size_t hole = measure_run(bytes + done + filled, size - done - filled, true);
        output->size += hole;
        done += filled + hole;
    }
    return NULL;
}

static struct error *check_size(const struct output *output, size_t more)
{
    uint64_t size = MAX(output->size + more, output->declared_size);
    struct rlimit limit; /* exceeding it raises SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return no_room(output, "it is larger than `ulimit -f` allows");
    if (size <= MAX_UNPACKED_SIZE)
        return NULL;
    return error_advise(error_new("%s unpacks to more than 1 TiB, gcwhy's limit.", output->name),
                        "Unpack it yourself into a sparse file, and give that.");
}

static struct error *copy_all(struct input *input, struct output *output)
{
    output->declared_size = core_least_size(input->piece, input->size);
    for (;;) {
        TRY(check_size(output, input->size));
        TRY(write_sparsely(output, input->piece, input->size));
        TRY(progress_report("Unpacking the core", output->size, output->declared_size));
        if (input_has_ended(input))
            break;
        TRY(input_advance(input));
    }
    return ftruncate(output->file, (off_t)output->size) == 0 ? NULL
                                                             : no_room(output, g_strerror(errno));
}

struct error *core_unpack(struct input *input, int *plain)
{
    TRY(core_check_header(input->name, input->piece, input->size));
    struct output output = {.name = input->name, .file = scratch_open_file()};
    *plain = output.file;
    struct statvfs disk;
    if (output.file < 0 || fstatvfs(output.file, &disk) != 0)
        return no_room(&output, g_strerror(errno));
    output.room = disk.f_bavail * disk.f_frsize / 4 * 3;
    return copy_all(input, &output);
}
