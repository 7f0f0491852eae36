#pragma once

/* The table's figures and words, for the screen and for plain output alike. */

#include "base/quantity.h"
#include "job_list.h"

enum column {
    COLUMN_PID,
    COLUMN_USER,
    COLUMN_LOCAL,
    COLUMN_BUDGET,
    COLUMN_FAR,
    COLUMN_FAULTS,
    COLUMN_P50,
    COLUMN_P99,
    COLUMN_STALL,
    COLUMN_PREFETCH,
    COLUMNS,
};

enum {
    CELL_BYTES = QUANTITY_TEXT_BYTES,
    ROW_BYTES = COLUMNS * (CELL_BYTES + 2)
};

struct columns {
    int widths[COLUMNS]; /* 0: left out. */
    int gap;
    int width;
};

/* Leaves out the columns that matter least until the rest fit in `room`. */
struct columns columns_fit(const struct job_list *list, int room);

/* Writes `columns->width` ASCII characters, and returns `text`. With no job, the headings. */
const char *columns_row(const struct columns *columns, const struct watched_job *job,
                        char text[ROW_BYTES]);

/* Why a job that is not JOB_RUNNING has no figures. */
const char *columns_excuse(const struct watched_job *job, char text[ROW_BYTES]);
