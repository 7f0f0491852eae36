#pragma once

#include "chart/document.h"

#include <jansson.h>
#include <stdbool.h>

/* A figure is a member of a result: {"median", "min", "max", "samples"}, one sample a run. */

/* A sample that is not finite, such as a cost per miss where nothing missed, is left out. */
void figure_add(json_t *result, const char *key, double sample);

/* False if the result has no such figure. */
bool figure_get(const json_t *result, const char *key, struct spread *spread);

/* How many decimals show three digits of `value`. */
int figure_decimals(double value);
