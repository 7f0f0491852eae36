"""Standardises 512 MiB of sensor readings in memory, and counts the outliers.

It knows nothing of farpage:

    farpage run --local-memory 256M -- python3 outliers.py
"""

import numpy

SENSORS = 64
READINGS = 1 << 20

generator = numpy.random.default_rng(1)
table = [generator.gamma(9.0, 2.0, READINGS) for _ in range(SENSORS)]

mean = sum(series.sum() for series in table) / (SENSORS * READINGS)
outliers = 0
for series in table:
    series -= mean
    series /= series.std()
    outliers += numpy.count_nonzero(abs(series) > 4)

print(f"{outliers} of {SENSORS * READINGS} readings are outliers")
