#include "core_reader/target/input.h"

#include "core_reader/base/progress.h"
#include "core_reader/target/core.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* libarchive does not verify gzip's checksum, so zlib reads first. Other formats pass through. */
struct gzip_stage {
    gzFile file;
    struct input *input;
    char piece[INPUT_PIECE_SIZE / 16];
};

static la_ssize_t read_stage(struct archive *archive, void *context, const void **bytes)
{
    struct gzip_stage *stage = context;
    int count = gzread(stage->file, stage->piece, sizeof stage->piece);
    int code = Z_OK;
    const char *message = gzerror(stage->file, &code);
    stage->input->is_cut_short |= code == Z_BUF_ERROR;
    if (count < 0) {
        archive_set_error(archive, EILSEQ, "%s",
                          strrchr(message, ':') ? strrchr(message, ':') + 2 : message);
    }
    *bytes = stage->piece;
    return count;
}

static int close_stage(G_GNUC_UNUSED struct archive *archive, void *context)
{
    struct gzip_stage *stage = context;
    gzclose(stage->file);
    g_free(stage);
    return ARCHIVE_OK;
}

/* Explains a failed read. Truncated input is no error here, since the earlier bytes are valid. */
static struct error *check_end(struct input *input)
{
    g_autofree char *reason = g_ascii_strdown(archive_error_string(input->archive) ?: "", -1);
    input->is_cut_short = strstr(reason, "truncated") || strstr(reason, "no progress is possible");
    if (input->is_cut_short)
        return NULL;
    return error_advise(error_new("%s is damaged, or compressed with an unusual option (%s).",
                                  input->name, g_strchomp(reason)),
                        "Copy it again. If the tool that compressed it can unpack it, pipe the "
                        "result into gcwhy with - as the "
                        "source.");
}

/* Reads in small steps, since libarchive discards a failed read. */
struct error *input_advance(struct input *input)
{
    enum { STEP = 16 << 10 };
    ssize_t count = 1;
    for (input->size = 0; input_has_ended(input) && count > 0; input->size += (size_t)MAX(count, 0))
        count = archive_read_data(input->archive, input->piece + input->size,
                                  MIN(STEP, INPUT_PIECE_SIZE - input->size));
    return count < 0 ? check_end(input) : NULL;
}

static struct error *start_unpacking(struct input *input)
{
    struct archive *archive = input->archive = archive_read_new();
    input->piece = g_malloc(INPUT_PIECE_SIZE);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    struct archive_entry *entry = NULL;
    struct gzip_stage *stage = g_new(struct gzip_stage, 1);
    stage->input = input;
    stage->file = gzdopen(fcntl(input->descriptor, F_DUPFD_CLOEXEC, 0), "r");
    int result = archive_read_open(archive, stage, NULL, read_stage, close_stage);
    if (result == ARCHIVE_OK)
        result = archive_read_next_header(archive, &entry);
    if (result == ARCHIVE_OK)
        return input_advance(input);
    if (result == ARCHIVE_EOF)
        return NULL;
    TRY(check_end(input));
    return core_cut_short(input->name, "the end of its first compressed block");
}

/* Opens a regular file, a pipe or standard input, but no device: opening one can have effects. */
static struct error *open_descriptor(const char *path, int *descriptor)
{
    bool is_standard = g_str_equal(path, "-");
    if (is_standard && isatty(STDIN_FILENO))
        return error_advise(error_new("standard input is a terminal."),
                            "Pipe a core into gcwhy, or name its file.");
    if (!is_standard && !input_is_stream(path))
        return open_regular_file(path, descriptor);
    *descriptor =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    return *descriptor >= 0 ? NULL : error_new("cannot open %s: %s.", path, g_strerror(errno));
}

bool input_is_stream(const char *path)
{
    struct stat status;
    return g_str_equal(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

struct error *input_open(const char *path, struct input **input)
{
    struct input *opened = *input = g_new0(struct input, 1);
    opened->name = g_strdup(g_str_equal(path, "-") ? "standard input" : path);
    opened->descriptor = -1;
    struct error *error = open_descriptor(path, &opened->descriptor);
    if (error && !error->advice && access(path, R_OK) != 0 && errno == EACCES)
        return error_advise(error, "Run gcwhy as the file's owner, or as root.");
    if (error)
        return error->advice ? error : error_advise(error, HOW_TO_GET_A_CORE);
    struct stat status;
    if (fstat(opened->descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        opened->modified_at = modification_time(&status);
        opened->file_size = (uint64_t)status.st_size;
    }
    char magic[SELFMAG];
    bool is_elf = pread(opened->descriptor, magic, SELFMAG, 0) == SELFMAG &&
                  memcmp(magic, ELFMAG, SELFMAG) == 0;
    return is_elf ? NULL : start_unpacking(opened);
}

void input_destroy(struct input *input)
{
    archive_read_free(input->archive);
    if (input->descriptor >= 0)
        close(input->descriptor);
    g_free(input->piece);
    g_free(input->name);
    g_free(input);
}

struct error *input_report_progress(const struct input *input, const char *task)
{
    if (!input->file_size)
        return progress_report(NULL, 0, 0);
    return progress_report(task, (uint64_t)lseek(input->descriptor, 0, SEEK_CUR), input->file_size);
}
