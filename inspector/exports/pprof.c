/* Writes a profile in pprof's protobuf format. Concatenated protobuf messages merge, so each piece
 * is written as a message of its own and nothing is buffered. */
#include "inspector/exports/formats.h"

#include "inspector/exports/pprof.pb-c.h"
#include "inspector/output/console.h"

enum { NO_TEXT, MEASURE_TEXT, UNIT_TEXT };
enum { MAPPING_ID = 1 };

struct writer {
    gzFile file;
    int64_t string_count;
};

static void write_piece(const struct writer *writer, Pprof__Profile piece)
{
    piece.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    g_autofree uint8_t *bytes = g_malloc(pprof__profile__get_packed_size(&piece));
    gzfwrite(bytes, 1, pprof__profile__pack(&piece, bytes), writer->file);
}

static int64_t write_string(struct writer *writer, const char *text)
{
    if (!text)
        return NO_TEXT;
    g_autoptr(GString) printable = g_string_new(NULL);
    append_printable(printable, text);
    write_piece(writer, (Pprof__Profile){.n_strings = 1, .strings = &printable->str});
    return writer->string_count++;
}

static void write_measure(struct writer *writer, const struct profile_kind *kind)
{
    Pprof__Measure measure = PPROF__MEASURE__INIT;
    measure.name = MEASURE_TEXT;
    measure.unit = UNIT_TEXT;
    write_piece(writer,
                (Pprof__Profile){.n_measures = 1, .measures = &(Pprof__Measure *){&measure}});
    write_string(writer, "");
    write_string(writer, kind->name);
    write_string(writer, kind->unit);
}

/* The mapping's flags tell pprof not to look up symbols in the executable. */
static void write_mapping(struct writer *writer, const json_t *overview)
{
    const char *command = row_text(overview, "command") ?: "";
    g_autofree char *program = g_strndup(command, strcspn(command, " "));
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.file = write_string(writer, program);
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    write_piece(writer,
                (Pprof__Profile){.n_mappings = 1, .mappings = &(Pprof__Mapping *){&mapping}});
}

static void write_frame(struct writer *writer, const struct profile_frame *frame, uint64_t id)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;
    Pprof__Location location = PPROF__LOCATION__INIT;
    function.id = line.function_id = location.id = id;
    function.name = write_string(writer, frame->function);
    function.file = write_string(writer, frame->file);
    line.line = frame->line;
    location.mapping_id = MAPPING_ID;
    location.n_lines = 1;
    location.lines = &(Pprof__Line *){&line};
    write_piece(writer, (Pprof__Profile){.n_locations = 1,
                                         .locations = &(Pprof__Location *){&location},
                                         .n_functions = 1,
                                         .functions = &(Pprof__Function *){&function}});
}

static void write_sample(const struct writer *writer, const struct profile *profile,
                         const struct profile_node *node)
{
    g_autofree uint64_t *location_ids = g_new(uint64_t, node->depth);
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_amounts = 1;
    sample.amounts = &(int64_t){(int64_t)node->amount};
    sample.location_ids = location_ids;
    for (; node->depth > 0; node = profile_node(profile, node->parent))
        location_ids[sample.n_location_ids++] = node->frame + 1;
    write_piece(writer, (Pprof__Profile){.n_samples = 1, .samples = &(Pprof__Sample *){&sample}});
}

void pprof_write(gzFile file, const struct profile *profile, const json_t *overview,
                 const json_t *comments)
{
    struct writer writer = {file};
    write_measure(&writer, profile->kind);
    write_mapping(&writer, overview);
    if (profile->kind->origin != FROM_HEAP)
        write_piece(&writer, (Pprof__Profile){.start_ns = row_integer(overview, "started_at"),
                                              .duration_ns = row_integer(overview, "recorded_ns")});
    for (size_t i = 0; i < json_array_size(comments); i++) {
        int64_t comment = write_string(&writer, json_string_value(json_array_get(comments, i)));
        write_piece(&writer, (Pprof__Profile){.n_comments = 1, .comments = &comment});
    }
    for (uint32_t frame = 0; frame < profile->frames->len; frame++)
        write_frame(&writer, profile_frame(profile, frame), frame + 1);
    for (uint32_t node = 0; node < profile->nodes->len; node++)
        if (profile_node(profile, node)->amount > 0)
            write_sample(&writer, profile, profile_node(profile, node));
}
