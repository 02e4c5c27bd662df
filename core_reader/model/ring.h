/* The format of the ring: the buffer in which the recorder logs collections, inside the recorded
 * process. Cores contain it, so any change needs a new RING_VERSION and a reader for the old one.
 *
 *   header | events, overwritten in a circle | arena of records, never freed
 *
 * There are no locks, and a writer may be stopped anywhere. An event is valid once its checksum
 * matches, and a record once it is linked from the header. Times are from the monotonic clock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The memfd's name, by which a reader finds the mapping. */
#define RING_NAME "gcwhy-ring"
#define RING_MAGIC "gcwhyrng"

enum {
    RING_VERSION = 2, /* 1 lacks segments, promoted_bytes, and records from RING_FIGURES on */
    RING_OLDEST_VERSION = 1,
    RING_MAX_EVENTS = 1 << 24,
    RING_MAX_ARENA = 1 << 28,
    RING_MAX_FRAMES = 2048, /* a deeper stack keeps half as many at each end, around RING_GAP */
    RING_MAX_WORDS = 128,   /* in a ring_stack itself; a deeper stack continues in segments */
    RING_SEGMENT_FRAMES = 16,
    RING_MAX_TEXT = 1024, /* bytes, with the NUL */
};

enum ring_flag {
    RING_TIMES_ARE_LOWER_BOUNDS = 1 << 0,
    RING_STACKS_WERE_CUT = 1 << 1,  /* the arena was too full to store whole stacks */
    RING_HAS_ENDED = 1 << 2,        /* the recording ended at latest_ns */
    RING_FRAMES_ARE_NAMED = 1 << 3, /* a stack's words are the offsets of ring_frames */
    RING_MEASURES_LIVE_BYTES = 1 << 4,
    RING_TIMES_ARE_DISTURBED = 1 << 5, /* by breakpoints; CPU times are then missing */
    RING_MEASURES_PROMOTED_BYTES = 1 << 6,
    RING_SAMPLING_BEGAN_LATE = 1 << 7, /* by `record -p --allocations` */
};

/* A string, given as its offset in the arena, where it ends with a NUL; 0 means none. */
typedef uint32_t ring_text;

struct ring_sampling {
    int64_t interval;   /* mean bytes between samples; 1 for every allocation, 0 for off */
    int64_t stopped_ns; /* or 0 */
    int64_t untracked_samples, untracked_bytes; /* left out of the live bytes, for lack of room */
    ring_text coverage;                         /* a sentence on what the bytes include */
    ring_text stop_reason;
};

/* The stop_reason after `record -p --allocations`, which is no surprise to its user. */
#define RING_LEASE_ENDED "the `gcwhy record -p` that had started it ended or was suspended"

struct ring_header {
    char magic[8];
    uint32_t version;
    uint32_t flags;
    char runtime[16], runtime_version[16], mode[16];
    int32_t pid, parent_pid;
    int64_t started_at;   /* since the epoch */
    int64_t start_ns;     /* the same moment on the monotonic clock */
    int64_t start_cpu_ns; /* the same moment on the process's CPU clock */
    uint64_t events_offset, event_capacity;
    uint64_t arena_offset, arena_size;

    uint64_t event_count; /* all events ever begun; event i is in slot i % event_capacity */
    uint64_t arena_used;
    uint64_t newest_record;      /* the head of the list of records: an offset in the arena, or 0 */
    uint64_t unseen_collections; /* counted by the runtime, but not recorded */
    /* While an attached recorder waits for its hooks: the next collection's number. Else 0. */
    uint64_t awaited_collection;
    int64_t pause_ns;  /* the sum over all stacks */
    int64_t cpu_ns;    /* of the process, since start_ns */
    int64_t latest_ns; /* when the recorder last wrote */
    struct ring_sampling sampling;
    char command[1024];
};

enum ring_event_type { RING_COLLECTION = 1, RING_PAUSE };

/* A collection's kind, and a pause's phase. */
enum ring_phase {
    RING_OTHER,
    RING_MINOR,
    RING_MAJOR,
    RING_COMPACTION,
    RING_MARKING,
    RING_SWEEPING,
};

enum { RING_PHASES = RING_SWEEPING + 1 };

/* A later event of the same type and id replaces the earlier one. */
struct ring_event {
    uint64_t id;
    int64_t start_ns;
    int64_t duration_ns; /* -1 for a collection that is not finished */
    union {
        struct {
            int64_t heap_before, heap_after;
        };
        struct {
            uint64_t collection_id;
            int64_t cpu_ns;
        };
    };
    uint32_t stack; /* the offset of a ring_stack, which also has the cause */
    int32_t thread;
    ring_text reason; /* of a collection, in the runtime's own words */
    union {
        uint16_t compactions; /* of a collection */
        int16_t domain;       /* of a pause */
    };
    uint8_t type, phase;
    uint64_t check;
};

enum ring_record_type {
    RING_STACK = 1,
    RING_MODULE,
    RING_SCRIPT,
    RING_WARNING,
    RING_PLUGIN,
    RING_FIGURES,
    RING_SAMPLE_TABLE,
    RING_PEAK,
};

struct ring_record {
    uint32_t type;
    uint32_t previous;
};

struct ring_totals {
    int64_t minor, major, compactions;
    int64_t pauses, pause_ns, max_pause_ns, cpu_ns;
};

/* The bytes are estimates of all that was allocated, not only of what was sampled. */
struct ring_allocations {
    int64_t samples, bytes, live_bytes;
};

/* A call stack and a cause of collection, with the totals for that pair. */
struct ring_stack {
    struct ring_record record;
    struct ring_totals totals;
    struct ring_allocations allocations;
    char cause[16];
    char primitive[28]; /* the runtime's function that the innermost frame called, or "" */
    uint16_t frame_count;
    uint8_t is_exact;
    uint8_t is_cut;         /* outer frames are missing */
    int64_t promoted_bytes; /* of those allocated; version 1 has `frames` here */
    uint64_t frames[];      /* innermost first; the runtime says what a word means */
};

/* A piece of a deep stack, shared by all stacks that have the same frames from here outwards. It is
 * not in the list of records. The last word of a ring_stack links to its innermost segment. */
struct ring_segment {
    uint64_t frames[RING_SEGMENT_FRAMES];
    uint64_t outer; /* the offset of the next segment, or 0 */
};

/* Words that no runtime uses for a frame. A link has a segment's offset in its lower half. */
#define RING_LINK (UINT64_C(1) << 63)
#define RING_GAP UINT64_MAX

static inline uint64_t ring_link_to(uint32_t segment)
{
    return RING_LINK | segment;
}

/* 0 if the word is not a link. */
static inline uint32_t ring_linked_segment(uint64_t word)
{
    return word >> 32 == RING_LINK >> 32 ? (uint32_t)word : 0;
}

/* A frame whose names the recorder has copied, since the runtime may free or move the originals. It
 * is not in the list of records; only stacks refer to it. */
struct ring_frame {
    ring_text function, file;
    int32_t line;
    uint32_t is_library;
};

/* Says what is missing from the history, in a sentence that starts in lower case. */
struct ring_warning {
    struct ring_record record;
    ring_text message;
};

/* The kernel's high-water mark of resident memory, at the exit. */
struct ring_peak {
    struct ring_record record;
    int64_t resident_size;
};

/* A slot of the table of the sampled objects that are still alive. */
struct ring_sample {
    uint64_t object; /* an address inside it; at most RING_SAMPLE_UNFINISHED in an unused slot */
    uint32_t stack, flags;
    int64_t bytes;
};

enum { RING_SAMPLE_UNFINISHED = 1, RING_MAX_SAMPLE_SLOTS = 1 << 23 };

/* Says where that table is. It is in private memory, so that it is copied together with a heap. */
struct ring_sample_table {
    struct ring_record record;
    uint64_t address, slot_count;
};

/* A counter or a setting, as figures.h has them. */
struct ring_figure {
    int64_t value;
    double fraction;
    ring_text name, unit;
    ring_text note; /* a counter's caveat, or a setting's origin */
    ring_text set_by;
};

/* The runtime's counters and settings at the program's exit. */
struct ring_figures {
    struct ring_record record;
    int64_t taken_ns, heap_size;
    uint32_t counter_count, setting_count;
    struct ring_figure all[]; /* the counters come first */
};

/* An ELF file with code in it (RING_MODULE; the oldest is the executable), or the file that an
 * interpreter runs (RING_SCRIPT). With these, frames can be named after the process has gone. */
struct ring_file {
    struct ring_record record;
    uint64_t bias;
    int64_t size, modified_ns;
    char path[];
};

/* A library from dlopen may be unloaded and its addresses reused. So it gets a RING_PLUGIN record,
 * and its frames get artificial addresses that encode the record's offset (0 if it has none). */
#define RING_PLUGINS_START (UINT64_C(1) << 62)

static inline uint64_t ring_plugin_bias(uint32_t record)
{
    return RING_PLUGINS_START | (uint64_t)record << 32;
}

static inline uint32_t ring_plugin_record(uint64_t word)
{
    return (uint32_t)((word - RING_PLUGINS_START) >> 32);
}

_Static_assert(sizeof(struct ring_header) == 1256, "the header is part of the format");
_Static_assert(sizeof(struct ring_event) == 64, "an event is part of the format");
_Static_assert(sizeof(struct ring_stack) == 144, "a stack is part of the format");
_Static_assert(sizeof(struct ring_segment) == 136, "a segment is part of the format");
_Static_assert(sizeof(struct ring_file) == 32, "a file is part of the format");

static inline uint64_t ring_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

/* An event's checksum. It covers the index, so an older event in the same slot does not match. */
static inline uint64_t ring_event_check(const struct ring_event *event, uint64_t index)
{
    uint64_t words[offsetof(struct ring_event, check) / sizeof(uint64_t)];
    __builtin_memcpy(words, event, sizeof words);
    uint64_t hash = ring_mix(0, index + 1);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        hash = ring_mix(hash, words[i]);
    return hash;
}
