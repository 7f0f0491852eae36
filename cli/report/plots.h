#pragma once

#include "summary.h"

#include <stdio.h>

/* Each writes a legend and a plot, in HTML. `title` names it for those who cannot see it. */
void plot_slowdown(FILE *out, const char *title, const struct summary *summary);
void plot_memory(FILE *out, const char *title, const struct summary *summary);
void plot_tiers(FILE *out, const char *title, const struct summary *summary);
void plot_faults(FILE *out, const char *title, const struct summary *summary);
void plot_traffic(FILE *out, const char *title, const struct summary *summary);
void plot_latency(FILE *out, const char *title, const struct summary *summary);

/* Fails with -ENOMEM. */
int plot_heat(FILE *out, const struct summary *summary);
