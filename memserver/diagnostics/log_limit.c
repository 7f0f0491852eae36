#include "diagnostics/log_limit.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/mutex.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define PERIOD (60 * SECOND)

enum {
    LINES_IN_PERIOD = 10
};

/* False if the line is to be left out. Otherwise `before` is the log limit as it found it. */
static bool take_turn(struct log_limit *log_limit, struct log_limit *before)
{
    static struct mutex lock;
    SCOPED_MUTEX(&lock);
    uint64_t now = clock_now();
    if (now >= log_limit->period_end)
        *log_limit = (struct log_limit){.period_end = now + PERIOD, .omitted = log_limit->omitted};
    *before = *log_limit;
    bool has_turn = log_limit->shown < LINES_IN_PERIOD;
    log_limit->shown += has_turn;
    log_limit->omitted = has_turn ? 0 : log_limit->omitted + 1;
    return has_turn;
}

void log_limit_warn(struct log_limit *log_limit, const char *format, ...)
{
    struct log_limit before;
    if (!take_turn(log_limit, &before))
        return;

    struct error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    if (before.omitted > 0)
        log_line(LOG_WARN, "%s (%" PRIu64 " like it were left out)", line.text, before.omitted);
    else if (before.shown + 1 == LINES_IN_PERIOD)
        log_line(LOG_WARN, "%s (more like it are left out for up to a minute)", line.text);
    else
        log_line(LOG_WARN, "%s", line.text);
}
