#include "inspector/recorder/ocaml/probes.h"

#include "inspector/recorder/ocaml/spans.h"
#include "inspector/recorder/redirect.h"

#include <dlfcn.h>

static void (*real_begin)(int), (*real_end)(int);

static void begin_span(int span)
{
    spans_begin(span);
    real_begin(span);
}

static void end_span(int span)
{
    real_end(span);
    spans_end(span);
}

void plan_ocaml5_wrappers(void)
{
    real_begin = dlsym(RTLD_DEFAULT, "caml_ev_begin");
    real_end = dlsym(RTLD_DEFAULT, "caml_ev_end");
    const struct redirection redirections[] = {{real_begin, begin_span}, {real_end, end_span}};
    if (real_begin && real_end)
        redirect_plan(redirections, sizeof redirections / sizeof *redirections);
}
