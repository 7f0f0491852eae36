#pragma once

#include <pthread.h>

/* With a `thread` of NULL it is detached, and with a `name` of NULL it has its creator's. */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument)
{
    pthread_t started;
    int status = -pthread_create(thread ? thread : &started, NULL, run, argument);
    if (status == 0 && name)
        pthread_setname_np(thread ? *thread : started, name);
    return status == 0 && !thread ? -pthread_detach(started) : status;
}
