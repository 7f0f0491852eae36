#include "log_capture.h"

#include "base/error.h"
#include "base/log.h"

#include <stdbool.h>
#include <string.h>

static _Thread_local struct error latest;
static _Thread_local bool is_new;

static void keep(const char *line, size_t length)
{
    const size_t prefix = strlen("farpage: ");
    error_set(&latest, 0, "%.*s", (int)(length - prefix - strlen("\n")), line + prefix);
    is_new = true;
}

void log_capture_start(void)
{
    log_configure("farpage", LOG_INFO, keep);
}

const char *log_capture_take(void)
{
    const char *line = is_new ? latest.text : NULL;
    is_new = false;
    return line;
}
