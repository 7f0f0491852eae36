#include "layout.h"

#include "../tiers.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"
#include "columns.h"

#include <curses.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

enum {
    HEAD_ROWS = 2,
    INDENT = 2,
    LEAST_COMMAND_WIDTH = 28, /* With less beside the figures, it gets a line of its own. */
    ELLIPSIS = 0x2026,
};

enum colour {
    GOOD = 1,
    DOUBTFUL,
    BAD,
};

/* Where the next text goes. On a row outside `top` to `bottom` it only moves. */
struct pen {
    int row;
    int column;
    int top;
    int bottom;
};

void page_choose_colours(void)
{
    start_color();
    use_default_colors();
    init_pair(GOOD, COLOR_GREEN, -1);
    init_pair(DOUBTFUL, COLOR_YELLOW, -1);
    init_pair(BAD, COLOR_RED, -1);
}

static attr_t style_of(enum server_health health)
{
    if (health == SERVER_UP)
        return COLOR_PAIR(GOOD);
    return COLOR_PAIR(health == SERVER_LOST ? BAD : DOUBTFUL) | A_BOLD;
}

/* Converts what fits in `room` cells of printable text, with '?' for what the locale lacks. */
static int widen(const char *text, int room, wchar_t wide[COMMAND_BYTES + 1], bool *is_whole)
{
    const char *end = text + strlen(text);
    int width = 0;
    size_t count = 0;
    while (text < end && count < COMMAND_BYTES - 1) {
        uint32_t code;
        size_t length = utf8_decode(text, (size_t)(end - text), &code);
        wchar_t character = length > 0 && wcwidth((wchar_t)code) >= 0 ? (wchar_t)code : L'?';
        if (width + wcwidth(character) > room)
            break;
        width += wcwidth(character);
        wide[count++] = character;
        text += max_u64(length, 1);
    }
    wide[count] = L'\0';
    *is_whole = text == end;
    return width;
}

/* Text never wraps: what passes the right edge is cut, and the cut is marked. */
static void put(struct pen *pen, attr_t style, const char *text)
{
    int room = COLS - pen->column;
    if (room <= 0)
        return;
    wchar_t wide[COMMAND_BYTES + 1];
    bool is_whole;
    int width = widen(text, room, wide, &is_whole);
    if (!is_whole) {
        widen(text, room - 1, wide, &is_whole);
        wcscat(wide, (wchar_t[]){wcwidth(ELLIPSIS) == 1 ? ELLIPSIS : L'+', L'\0'});
        width = room;
    }
    if (pen->row >= pen->top && pen->row <= pen->bottom) {
        attrset(style);
        mvaddwstr(pen->row, pen->column, wide);
    }
    pen->column += width;
}

static void begin_line(struct pen *pen, int column)
{
    pen->row++;
    pen->column = column;
}

/* Leaves a gap for the next item of a list, or wraps if that would not fit. */
static void make_room(struct pen *pen, size_t width)
{
    if (pen->column > INDENT && pen->column + 3 + (int)width > COLS)
        begin_line(pen, INDENT);
    else if (pen->column > INDENT)
        pen->column += 3;
}

/* Health comes before the address, which a narrow screen cuts. */
static void draw_server(struct pen *pen, const struct server_job_status *server)
{
    const char *health = reading_health_name(server->health);
    char text[ADDRESS_TEXT_BYTES + 16];
    snprintf(text, sizeof text, " %s://%s", transport_name(server->transport), server->address);
    make_room(pen, strlen(health) + strlen(text));
    put(pen, style_of(server->health), health);
    put(pen, A_NORMAL, text);
}

static void draw_store(struct pen *pen, const struct job_status *job_status)
{
    if (job_status->is_embedded && job_status->spill_dir[0])
        put(pen, style_of(SERVER_AWAY), "the disk is full: ");
    if (job_status->is_embedded)
        put(pen, A_NORMAL, "embedded store");
    if (job_status->is_degraded)
        put(pen, style_of(SERVER_LOST), "degraded ");
    char code[REDUNDANCY_TEXT_BYTES];
    if (job_status->redundancy.parity > 0)
        put(pen, A_NORMAL, reading_redundancy_name(job_status->redundancy, code));
    for (uint32_t health = SERVER_HEALTHS; health-- > 0;)
        for (uint32_t i = 0; i < job_status->server_count; i++)
            if (job_status->servers[i].health == health)
                draw_server(pen, &job_status->servers[i]);
}

/* Only those that the job has. The directory comes last, since a narrow screen cuts it. */
static void draw_tiers(struct pen *pen, const struct job_status *job_status)
{
    enum tier first = job_status->server_count > 0 ? TIER_SERVERS : TIER_MEMORY;
    put(pen, A_NORMAL,
        SHORT_TEXT("%s %s", SIZE_TEXT(job_status->tier_bytes[first]), tier_names(first)->words));
    if (!job_status->spill_dir[0])
        return;
    put(pen, A_NORMAL,
        SHORT_TEXT(", %s %s in ", SIZE_TEXT(job_status->tier_bytes[TIER_DISK]),
                   tier_names(TIER_DISK)->words));
    put(pen, A_NORMAL, job_status->spill_dir);
}

static void draw_footprint(struct pen *pen, const struct footprint *footprint)
{
    enum unpaged_kind largest = unpaged_largest(footprint->kinds);
    put(pen, A_NORMAL,
        SHORT_TEXT("%s in all: %s pager, %s unpaged (%s: %s)", SIZE_TEXT(footprint->total),
                   SIZE_TEXT(footprint->pager), SIZE_TEXT(footprint->unpaged),
                   unpaged_names(largest)->words, SIZE_TEXT(footprint->kinds[largest])));
}

static bool command_fits_beside(const struct columns *columns)
{
    return columns->width + 2 + LEAST_COMMAND_WIDTH <= COLS;
}

static void draw_job(struct pen *pen, const struct columns *columns, const struct watched_job *job)
{
    char text[ROW_BYTES];
    put(pen, A_BOLD, columns_row(columns, job, text));
    if (command_fits_beside(columns))
        pen->column += 2;
    else if (job->job_status.command[0])
        begin_line(pen, INDENT);
    put(pen, A_NORMAL, job->job_status.command);
    begin_line(pen, INDENT);
    if (job->state != JOB_RUNNING) {
        put(pen, style_of(SERVER_AWAY), columns_excuse(job, text));
        return;
    }
    draw_footprint(pen, &job->job_status.footprint);
    begin_line(pen, INDENT);
    draw_tiers(pen, &job->job_status);
    if (job->job_status.server_count == 0 && !job->job_status.is_embedded)
        return;
    begin_line(pen, INDENT);
    draw_store(pen, &job->job_status);
}

/* Leaves the pen on the last line that it wrote. */
static void draw_jobs(struct pen *pen, const struct columns *columns, const struct job_list *list)
{
    if (list->count == 0)
        put(pen, A_NORMAL,
            list->wanted_count ? "No job with such a process id is running."
                               : "No jobs are running. Start one with `farpage run`.");
    for (size_t i = 0; i < list->count; i++) {
        if (i > 0) {
            begin_line(pen, 0);
            begin_line(pen, 0);
        }
        draw_job(pen, columns, list->jobs[i]);
    }
}

static void draw_title(const struct job_list *list)
{
    uint64_t local = 0;
    uint64_t far = 0;
    for (size_t i = 0; i < list->count; i++) {
        local += list->jobs[i]->job_status.local_bytes;
        far += list->jobs[i]->job_status.far_bytes;
    }
    struct pen pen = {0};
    put(&pen, A_BOLD, "farpage top");
    put(&pen, A_NORMAL,
        SHORT_TEXT("  %s%zu job%s, %s local, %s far", list->is_incomplete ? "only the first " : "",
                   list->count, list->count == 1 ? "" : "s", SIZE_TEXT(local), SIZE_TEXT(far)));
}

static void draw_heading(const struct columns *columns)
{
    char text[ROW_BYTES];
    struct pen pen = {.row = 1, .bottom = 1};
    mvhline(pen.row, 0, ' ' | A_REVERSE, COLS);
    put(&pen, A_REVERSE, columns_row(columns, NULL, text));
    if (command_fits_beside(columns))
        put(&pen, A_REVERSE, "  COMMAND");
}

static void draw_foot(int scrolled, int lines)
{
    char text[ROW_BYTES] = "q quits";
    if (lines > page_height())
        snprintf(text, sizeof text, "q quits   lines %d-%d of %d: arrows, PgUp and PgDn scroll",
                 scrolled + 1, scrolled + page_height(), lines);
    put(&(struct pen){.row = LINES - 1, .top = HEAD_ROWS + 1, .bottom = LINES - 1}, A_DIM, text);
}

int page_height(void)
{
    return LINES > HEAD_ROWS + 1 ? LINES - HEAD_ROWS - 1 : 1;
}

int page_draw(const struct job_list *list, int scrolled)
{
    struct columns columns = columns_fit(list, COLS);
    struct pen dry = {.bottom = -1};
    draw_jobs(&dry, &columns, list);
    int lines = dry.row + 1;
    scrolled = MAX(MIN(scrolled, lines - page_height()), 0);

    attrset(A_NORMAL);
    erase();
    draw_title(list);
    draw_heading(&columns);
    struct pen pen = {
        .row = HEAD_ROWS - scrolled, .top = HEAD_ROWS, .bottom = HEAD_ROWS + page_height() - 1};
    draw_jobs(&pen, &columns, list);
    draw_foot(scrolled, lines);
    refresh();
    return scrolled;
}
