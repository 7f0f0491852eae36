#pragma once

#include <pthread.h>

/*
 * With a `thread` of NULL it is detached, from the start: pthread_detach() races with a thread that
 * is ending. So does naming, so a detached one that may end takes a `name` of NULL.
 */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument)
{
    pthread_t unjoined;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (!thread) {
        thread = &unjoined;
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    }
    int status = -pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (status == 0 && name)
        pthread_setname_np(*thread, name);
    return status;
}
