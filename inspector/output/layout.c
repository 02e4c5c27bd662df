#include "inspector/output/layout.h"

#include <glib.h>

/* Counts the columns that fit on a line at their minimum widths. */
static size_t count_fitting(const struct column_size *sizes, size_t count, size_t width)
{
    size_t used = sizes[0].min_width;
    size_t fitting = 1;
    for (; fitting < count; fitting++) {
        used += COLUMN_GAP + sizes[fitting].min_width;
        if (used > width)
            break;
    }
    return fitting;
}

static struct column_size *widest_to_narrow(struct column_size *sizes, size_t count)
{
    struct column_size *widest = NULL;
    for (struct column_size *size = sizes; size < sizes + count; size++)
        if (size->width > size->min_width && (!widest || size->width > widest->width))
            widest = size;
    return widest;
}

static void fit_line(struct column_size *sizes, size_t count, size_t width)
{
    size_t used = (count - 1) * COLUMN_GAP;
    for (size_t i = 0; i < count; i++) {
        sizes[i].width = MIN(sizes[i].width, width);
        used += sizes[i].width;
    }
    for (struct column_size *widest; used > width && (widest = widest_to_narrow(sizes, count));
         used--)
        widest->width--;
    sizes[count - 1].room = width - MIN(used, width);
}

void layout_fit(struct column_size *sizes, size_t count, size_t width)
{
    size_t continuation_width = MAX(width, CONTINUATION_INDENT + 1) - CONTINUATION_INDENT;
    for (size_t first = 0; first < count;) {
        size_t line_width = first ? continuation_width : width;
        size_t fitting = count_fitting(sizes + first, count - first, line_width);
        sizes[first].starts_line = first > 0;
        fit_line(sizes + first, fitting, line_width);
        first += fitting;
    }
}
