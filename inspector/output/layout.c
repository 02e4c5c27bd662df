#include "inspector/output/layout.h"

#include <glib.h>

/* How many of the columns share a line, if all are as narrow as can be. */
static size_t count_fitting(const struct place *places, size_t count, size_t width)
{
    size_t used = places[0].least_width;
    size_t fitting = 1;
    for (; fitting < count; fitting++) {
        used += COLUMN_GAP + places[fitting].least_width;
        if (used > width)
            break;
    }
    return fitting;
}

static struct place *widest_to_narrow(struct place *places, size_t count)
{
    struct place *widest = NULL;
    for (struct place *place = places; place < places + count; place++)
        if (place->width > place->least_width && (!widest || place->width > widest->width))
            widest = place;
    return widest;
}

static void fit_line(struct place *places, size_t count, size_t width)
{
    size_t used = (count - 1) * COLUMN_GAP;
    for (size_t i = 0; i < count; i++) {
        places[i].width = MIN(places[i].width, width);
        used += places[i].width;
    }
    for (struct place *widest; used > width && (widest = widest_to_narrow(places, count)); used--)
        widest->width--;
    places[count - 1].room = width - MIN(used, width);
}

void layout_fit(struct place *places, size_t count, size_t width)
{
    size_t further_width = MAX(width, FURTHER_LINE_INDENT + 1) - FURTHER_LINE_INDENT;
    for (size_t first = 0; first < count;) {
        size_t line_width = first ? further_width : width;
        size_t fitting = count_fitting(places + first, count - first, line_width);
        places[first].starts_line = first > 0;
        fit_line(places + first, fitting, line_width);
        first += fitting;
    }
}
