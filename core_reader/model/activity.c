#include "core_reader/model/activity.h"

#include "core_reader/base/intern.h"

static const double COSTLY_SHARE = 0.1;
static const int64_t COSTLY_NS = 30 * NS_PER_MS;

double activity_figure(const struct gc_activity *activity, const char *name, double otherwise)
{
    const struct figures *figures = &activity->figures;
    for (size_t i = 0; i < figures->setting_count; i++) {
        if (g_str_equal(figures->settings[i].name, name))
            return figures->settings[i].fraction ?: (double)figures->settings[i].value;
    }
    for (size_t i = 0; i < figures->counter_count; i++) {
        if (g_str_equal(figures->counters[i].name, name))
            return (double)figures->counters[i].value;
    }
    return otherwise;
}

/* The bound keeps the rules' sums and products in range, whatever a damaged source holds. */
int64_t activity_integer(const struct gc_activity *activity, const char *name, int64_t otherwise)
{
    double figure = activity_figure(activity, name, (double)otherwise);
    return (int64_t)CLAMP(figure, -1, 0x1p56);
}

double activity_cost(const struct gc_activity *activity, int64_t pause_ns)
{
    return activity->time_share * MIN(share_of(pause_ns, activity->all.pause_ns), 1);
}

int64_t activity_busy_ns(const struct gc_activity *activity, int64_t pause_ns)
{
    double on_cpu = MIN(share_of(activity->pause_cpu_ns, activity->all.pause_ns), 1) ?: 1;
    return (int64_t)(on_cpu * (double)pause_ns);
}

bool activity_is_costly(const struct gc_activity *activity, int64_t pause_ns)
{
    return activity_cost(activity, pause_ns) >= COSTLY_SHARE &&
           activity_busy_ns(activity, pause_ns) >= COSTLY_NS;
}

const char *activity_cost_text(const struct gc_activity *activity, int64_t pause_ns)
{
    return intern_printf("%s of the program's %s time",
                         share_text(activity_cost(activity, pause_ns)),
                         activity->is_share_of_cpu ? "CPU" : "wall");
}
