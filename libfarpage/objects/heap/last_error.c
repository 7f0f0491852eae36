#include "objects/heap/last_error.h"

#include "include/farpage.h"

static _Thread_local struct error latest;

struct error *failure_of_thread(void)
{
    return &latest;
}

const char *farpage_last_error(void)
{
    return latest.text;
}
