#include "core_reader/base/scratch.h"

#include "core_reader/base/free_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    HEADER = sizeof(struct scratch_header),
    SMALL = 256 << 10,      /* smaller arrays come from malloc, where a sanitizer checks them */
    OTHER_NEEDS = 96 << 20, /* symbols, SQLite's cache */
    HUGE_PAGE = 2 << 20,
};

static struct {
    int64_t limit;
    uint64_t budget, charged;
    uint64_t promised_on_disk; /* to sparse files */
    bool has_used_files;
} scratch = {.limit = -1};

void scratch_set_limit(int64_t bytes)
{
    scratch.limit = bytes;
    scratch.has_used_files = false;
}

bool scratch_has_used_files(void)
{
    return scratch.has_used_files;
}

/* Takes bytes from the budget, or returns false. Free memory is measured only while no array
 * exists, since unwritten pages still look free. A quarter is left for other processes. */
static bool charge(size_t bytes)
{
    if (scratch.charged == 0) {
        uint64_t share = free_memory("/") / 4 * 3;
        scratch.budget = MIN(share - MIN(share, OTHER_NEEDS), (uint64_t)scratch.limit);
    }
    if (bytes > scratch.budget - scratch.charged)
        return false;
    scratch.charged += bytes;
    return true;
}

/* The kernel aligns a mapping for huge pages only if its size is a multiple of them. */
static size_t mapped_size(size_t size)
{
    return (HEADER + size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

/* Huge pages make the analyses a quarter faster. The end of an array would waste part of one. */
static void advise(void *start, size_t size, bool has_huge_pages)
{
    madvise(start, mapped_size(size), MADV_NOHUGEPAGE);
    if (has_huge_pages)
        madvise(start, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

static struct error *no_room(size_t used, const char *reason)
{
    g_autofree char *size = g_format_size_full(used, G_FORMAT_SIZE_IEC_UNITS);
    struct rlimit limit;
    if (g_str_equal(reason, g_strerror(ENOMEM)) && getrlimit(RLIMIT_AS, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY)
        return error_advise(
            error_new("gcwhy has run out of address space under `ulimit -v`."),
            "It reserves gigabytes that it never fills. Run it without that limit.");
    return error_advise(
        error_new("%s more would not fit in free memory, nor in %s: %s.", size, scratch_directory(),
                  reason),
        "Set TMPDIR to a directory on a disk with room, or read a core on a larger machine.");
}

static bool is_in_memory(const struct statfs *disk)
{
    return disk->f_type == TMPFS_MAGIC || disk->f_type == RAMFS_MAGIC;
}

/* Not /tmp, which is often in memory. SQLite makes the same choice. */
const char *scratch_directory(void)
{
    return g_getenv("TMPDIR") ?: "/var/tmp";
}

struct error *scratch_check_file(const char *path, size_t size)
{
    struct statfs disk;
    if (size <= SMALL || statfs(path, &disk) != 0 || !is_in_memory(&disk))
        return NULL;
    if (charge(size)) {
        scratch.charged -= size;
        return NULL;
    }
    g_autofree char *text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
    return error_advise(
        error_new("%s is kept in memory, where about %s more would not fit.", path, text),
        "Put the output and TMPDIR on a disk.");
}

/* Sizes a temporary file, which may have failed to open, and maps it. */
static struct error *map_file(int file, size_t size, size_t used, struct scratch_header **header)
{
    struct statfs disk;
    if (file < 0 || fstatfs(file, &disk) != 0)
        return no_room(used, g_strerror(errno));
    if (is_in_memory(&disk))
        return no_room(used, "its files are in memory too");
    /* The inspected program may need the same disk, so a quarter stays free. */
    if (disk.f_bavail * (uint64_t)disk.f_bsize / 4 * 3 < scratch.promised_on_disk + used)
        return no_room(used, g_strerror(ENOSPC));
    if (ftruncate(file, (off_t)mapped_size(size)) != 0)
        return no_room(used, g_strerror(errno));
    /* Without allocated blocks, a disk that fills up later would kill gcwhy with SIGBUS. */
    int reason = posix_fallocate(file, 0, (off_t)(HEADER + (used == size ? size : 0)));
    if (reason)
        return no_room(used, g_strerror(reason));
    *header = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (*header == MAP_FAILED)
        return no_room(used, g_strerror(errno));
    scratch.has_used_files = true;
    **header =
        (struct scratch_header){.size = size, .charge = used == size ? 0 : used, .place = IN_FILE};
    scratch.promised_on_disk += (*header)->charge;
    return NULL;
}

int scratch_open_file(void)
{
    g_autofree char *path = g_build_filename(scratch_directory(), "gcwhy-XXXXXX", NULL);
    int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        unlink(path);
    return file;
}

static struct error *create_in_file(size_t size, size_t used, struct scratch_header **header)
{
    int file = scratch_open_file();
    struct error *error = map_file(file, size, used, header);
    if (file >= 0)
        close(file);
    return error;
}

static struct scratch_header *map_memory(size_t size, size_t used, bool has_huge_pages)
{
    if (!charge(used))
        return NULL;
    struct scratch_header *header = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (header == MAP_FAILED) {
        scratch.charged -= used;
        return NULL;
    }
    advise(header, size, has_huge_pages);
    *header = (struct scratch_header){.size = size, .charge = used, .place = IN_MEMORY};
    return header;
}

static struct error *create(void **array, size_t size, size_t used, bool has_huge_pages)
{
    struct scratch_header *header = NULL;
    if (size <= SMALL) {
        header = g_aligned_alloc0(1, HEADER + size, HEADER);
        *header = (struct scratch_header){.size = size, .place = IN_MALLOC};
    } else {
        header = map_memory(size, used, has_huge_pages);
    }
    if (!header)
        TRY(create_in_file(size, used, &header));
    *array = header + 1;
    return NULL;
}

struct error *scratch_create(void *array, size_t size)
{
    return create(array, size, size, true);
}

struct error *scratch_create_sparse(void *array, size_t size, size_t used)
{
    return create(array, size, used, false);
}

static struct scratch_header *header_of(void *array)
{
    return (struct scratch_header *)*(void **)array - 1;
}

static bool grow_in_place(void **array, size_t size)
{
    struct scratch_header *header = header_of(array);
    if (header->place != IN_MEMORY || !charge(size - header->charge))
        return false;
    header->charge = size;
    advise(header, header->size, false); /* mremap needs one mapping, without a split */
    header = mremap(header, mapped_size(header->size), mapped_size(size), MREMAP_MAYMOVE);
    if (header == MAP_FAILED)
        return false;
    advise(header, size, true);
    header->size = size;
    *array = header + 1;
    return true;
}

struct error *scratch_grow(void *array, size_t size)
{
    void **pointer = array;
    size_t old_size = scratch_size(*pointer);
    size = MAX(size, old_size + old_size / 2);
    if (*pointer && grow_in_place(pointer, size))
        return NULL;
    void *larger = NULL;
    TRY(scratch_create(&larger, size));
    if (*pointer)
        memcpy(larger, *pointer, old_size);
    scratch_clear(pointer);
    *pointer = larger;
    return NULL;
}

void scratch_shrink(void *array, size_t size)
{
    struct scratch_header *header = header_of(array);
    if (header->place != IN_MEMORY || size >= header->charge)
        return;
    size_t page_size = (size_t)getpagesize();
    size_t kept = (HEADER + size + page_size - 1) / page_size * page_size;
    madvise((char *)header + kept, mapped_size(header->size) - kept, MADV_DONTNEED);
    scratch.charged -= header->charge - size;
    header->charge = size;
}

void scratch_clear(void *array)
{
    if (!*(void **)array)
        return;
    struct scratch_header *header = header_of(array);
    if (header->place == IN_FILE)
        scratch.promised_on_disk -= header->charge;
    else
        scratch.charged -= header->charge;
    if (header->place == IN_MALLOC)
        g_aligned_free(header);
    else
        munmap(header, mapped_size(header->size));
    *(void **)array = NULL;
}
