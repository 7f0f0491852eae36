#include "base/stop.h"

#include "base/error.h"
#include "base/log.h"
#include "base/mutex.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void (*announcer)(const char *text);
/* One cause often fails several threads. Only the first of them speaks. */
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;

void stop_configure(void (*announce)(const char *text))
{
    announcer = announce;
}

void stop_job(const char *format, ...)
{
    pthread_mutex_lock(&first);
    mutex_forget_held();

    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);

    if (announcer)
        announcer(error.text);
    else
        log_line(LOG_ERROR, "%s", error.text);
    _exit(EXIT_FARPAGE);
}

void stop_wait_if_begun(void)
{
    pthread_mutex_lock(&first);
    pthread_mutex_unlock(&first);
}

void *must_have(void *memory)
{
    if (!memory)
        stop_job("the pager is out of memory");
    return memory;
}

void *must_have_room(void *items, size_t item_bytes, size_t count, size_t *capacity)
{
    if (count < *capacity)
        return items;
    *capacity = 2 * count + 16;
    return must_have(reallocarray(items, *capacity, item_bytes));
}
