#include "columns.h"

#include "base/units.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The least widths keep the table from shifting as its figures change. */
static const struct {
    const char *heading;
    int least_width;
} table[COLUMNS] = {
    [COLUMN_PID] = {"PID", 5},     [COLUMN_USER] = {"UID", 4},
    [COLUMN_LOCAL] = {"LOCAL", 9}, [COLUMN_BUDGET] = {"BUDGET", 7},
    [COLUMN_FAR] = {"FAR", 9},     [COLUMN_FAULTS] = {"FAULTS/S", 8},
    [COLUMN_P50] = {"P50", 6},     [COLUMN_P99] = {"P99", 6},
    [COLUMN_STALL] = {"STALL", 5}, [COLUMN_PREFETCH] = {"PREFETCH", 8},
};

static const enum column first_to_go[] = {
    COLUMN_USER,   COLUMN_P50,   COLUMN_PREFETCH, COLUMN_P99,   COLUMN_BUDGET,
    COLUMN_FAULTS, COLUMN_STALL, COLUMN_FAR,      COLUMN_LOCAL,
};

static void format_figure(double value, int decimals, const char *unit, char text[CELL_BYTES])
{
    if (isnan(value))
        snprintf(text, CELL_BYTES, "-");
    else
        snprintf(text, CELL_BYTES, "%.*f%s", decimals, value, unit);
}

static void format_latency(double microseconds, char text[CELL_BYTES])
{
    static const char *const units[] = {" us", " ms", " s"};
    size_t unit = 0;
    double value = microseconds;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    format_figure(value, value < 9.95, units[unit], text);
}

static void fill_cells(const struct watched_job *job, char cells[COLUMNS][CELL_BYTES])
{
    format_figure(job->pid, 0, "", cells[COLUMN_PID]);
    format_figure(job->uid, 0, "", cells[COLUMN_USER]);
    size_format(job->job_status.local_bytes, cells[COLUMN_LOCAL]);
    size_format(job->job_status.budget_bytes, cells[COLUMN_BUDGET]);
    size_format(job->job_status.far_bytes, cells[COLUMN_FAR]);
    format_figure(job->rates.faults_per_second, 0, "", cells[COLUMN_FAULTS]);
    format_latency(job->rates.p50_us, cells[COLUMN_P50]);
    format_latency(job->rates.p99_us, cells[COLUMN_P99]);
    format_figure(100 * job->rates.stall_share, 0, "%", cells[COLUMN_STALL]);
    format_figure(100 * job->rates.prefetch_accuracy, 0, "%", cells[COLUMN_PREFETCH]);
    for (enum column column = COLUMN_LOCAL; job->state != JOB_RUNNING && column < COLUMNS; column++)
        format_figure(NAN, 0, "", cells[column]);
}

static int total_width(const struct columns *columns)
{
    int width = -columns->gap;
    for (enum column column = 0; column < COLUMNS; column++)
        width += columns->widths[column] ? columns->gap + columns->widths[column] : 0;
    return width;
}

struct columns columns_fit(const struct job_list *list, int room)
{
    struct columns columns = {.gap = 2};
    for (enum column column = 0; column < COLUMNS; column++)
        columns.widths[column] = table[column].least_width;
    bool any_stranger = false;
    for (size_t i = 0; i < list->count; i++) {
        char cells[COLUMNS][CELL_BYTES];
        fill_cells(list->jobs[i], cells);
        for (enum column column = 0; column < COLUMNS; column++)
            columns.widths[column] = MAX(columns.widths[column], (int)strlen(cells[column]));
        any_stranger |= list->jobs[i]->uid != geteuid();
    }
    if (!any_stranger)
        columns.widths[COLUMN_USER] = 0;

    if (total_width(&columns) > room)
        columns.gap = 1;
    for (size_t i = 0; i < COUNT_OF(first_to_go) && total_width(&columns) > room; i++)
        columns.widths[first_to_go[i]] = 0;
    columns.width = total_width(&columns);
    return columns;
}

const char *columns_row(const struct columns *columns, const struct watched_job *job,
                        char text[ROW_BYTES])
{
    char cells[COLUMNS][CELL_BYTES];
    if (job)
        fill_cells(job, cells);
    int length = 0;
    for (enum column column = 0; column < COLUMNS; column++)
        if (columns->widths[column])
            length += snprintf(text + length, (size_t)(ROW_BYTES - length), "%*s",
                               columns->widths[column] + (length ? columns->gap : 0),
                               job ? cells[column] : table[column].heading);
    return text;
}

const char *columns_excuse(const struct watched_job *job, char text[ROW_BYTES])
{
    snprintf(text, ROW_BYTES, "pager %d %s", job->pager_pid,
             job->state == JOB_SILENT ? "does not answer" : "is of another version");
    return text;
}
