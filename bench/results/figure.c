#include "figure.h"

#include "base/units.h"

#include <math.h>
#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void figure_add(json_t *result, const char *key, double sample)
{
    if (!isfinite(sample))
        return;
    json_t *earlier = json_object_get(json_object_get(result, key), "samples");
    json_t *samples = earlier ? json_incref(earlier) : json_array();
    size_t count = json_array_size(samples) + 1;
    json_array_append_new(samples, json_real(sample));

    double sorted[count];
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_real_value(json_array_get(samples, i));
    qsort(sorted, count, sizeof *sorted, compare);
    double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    json_object_set_new(result, key,
                        json_pack("{sfsfsfso}", "median", median, "min", sorted[0], "max",
                                  sorted[count - 1], "samples", samples));
}

bool figure_get(const json_t *result, const char *key, struct spread *spread)
{
    return json_unpack(json_object_get(result, key), "{sfsfsf}", "median", &spread->median, "min",
                       &spread->least, "max", &spread->most) == 0;
}

int figure_decimals(double value)
{
    static const double least_for_decimals[] = {99.95, 9.995, 0.9995};
    int decimals = 0;
    while (value != 0 && decimals < (int)COUNT_OF(least_for_decimals) &&
           fabs(value) < least_for_decimals[decimals])
        decimals++;
    return decimals;
}
