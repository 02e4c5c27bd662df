/* Unpacks a compressed or piped core into a sparse temporary file. The file has no name, so nobody
 * else can open it and nothing is left behind. */
#include "core_reader/target/core.h"

#include "core_reader/base/progress.h"
#include "core_reader/base/scratch.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

enum { PIECE = 1 << 20, BYTES_BETWEEN_CHECKS = 64 << 20 };

static const uint64_t MAX_UNPACKED_SIZE = UINT64_C(1) << 40;

typedef struct archive archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(archive, archive_read_free)

/* libarchive does not verify gzip's checksum, so zlib reads first. Other formats pass through. */
struct gzip_stage {
    gzFile file;
    char piece[PIECE / 16];
};

static la_ssize_t read_stage(archive *input, void *context, const void **bytes)
{
    struct gzip_stage *stage = context;
    int count = gzread(stage->file, stage->piece, sizeof stage->piece);
    if (count < 0) {
        const char *message = gzerror(stage->file, &(int){0});
        archive_set_error(input, EILSEQ, "%s",
                          strrchr(message, ':') ? strrchr(message, ':') + 2 : message);
    }
    *bytes = stage->piece;
    return count;
}

static int close_stage(G_GNUC_UNUSED archive *input, void *context)
{
    struct gzip_stage *stage = context;
    gzclose(stage->file);
    g_free(stage);
    return ARCHIVE_OK;
}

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

/* Explains a failed read. Truncated input is no error here, since the earlier bytes are valid. */
static struct error *check_end(archive *input, const char *name)
{
    g_autofree char *reason = g_ascii_strdown(archive_error_string(input) ?: "", -1);
    if (strstr(reason, "truncated") || strstr(reason, "no progress is possible"))
        return NULL;
    return error_advise(
        error_new("%s is damaged, or packed in a rare way (%s).", name, g_strchomp(reason)),
        "Copy it again. If its own packer can unpack it, pipe that into gcwhy with - as the "
        "source.");
}

/* Fills `piece` until the input ends. Reads in small steps: libarchive discards a failed read. */
static struct error *read_piece(archive *input, const char *name, uint8_t *piece, size_t *size)
{
    enum { STEP = 16 << 10 };
    ssize_t count = 1;
    for (*size = 0; *size < PIECE && count > 0; *size += (size_t)MAX(count, 0))
        count = archive_read_data(input, piece + *size, MIN(STEP, PIECE - *size));
    return count < 0 ? check_end(input, name) : NULL;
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

static struct error *copy_all(archive *input, struct output *output)
{
    g_autofree uint8_t *piece = g_malloc(PIECE);
    for (size_t size = PIECE; size == PIECE;) {
        TRY(read_piece(input, output->name, piece, &size));
        if (output->size == 0) {
            TRY(core_check_header(output->name, piece, size));
            output->declared_size = core_least_size(piece, size);
        }
        TRY(check_size(output, size));
        TRY(write_sparsely(output, piece, size));
        TRY(progress_report("Unpacking the core", output->size, output->declared_size));
    }
    return ftruncate(output->file, (off_t)output->size) == 0 ? NULL
                                                             : no_room(output, g_strerror(errno));
}

static struct error *open_input(archive *input, int descriptor, const char *name)
{
    archive_read_support_filter_bzip2(input);
    archive_read_support_filter_lz4(input);
    archive_read_support_filter_xz(input);
    archive_read_support_filter_zstd(input);
    archive_read_support_format_raw(input);
    archive_read_support_format_empty(input);
    struct archive_entry *entry = NULL;
    struct gzip_stage *stage = g_new(struct gzip_stage, 1);
    stage->file = gzdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "r");
    int result = archive_read_open(input, stage, NULL, read_stage, close_stage);
    if (result == ARCHIVE_OK)
        result = archive_read_next_header(input, &entry);
    if (result == ARCHIVE_OK)
        return NULL;
    if (result == ARCHIVE_EOF)
        return core_check_header(name, NULL, 0);
    TRY(check_end(input, name));
    return core_cut_short(name, "the end of its first compressed block");
}

struct error *core_unpack(int descriptor, const char *name, int *plain)
{
    g_autoptr(archive) input = archive_read_new();
    TRY(open_input(input, descriptor, name));
    struct output output = {.name = name, .file = scratch_open_file()};
    *plain = output.file;
    struct statvfs disk;
    if (output.file < 0 || fstatvfs(output.file, &disk) != 0)
        return no_room(&output, g_strerror(errno));
    output.room = disk.f_bavail * disk.f_frsize / 4 * 3;
    return copy_all(input, &output);
}
