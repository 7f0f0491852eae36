#pragma once

#include <pthread.h>

/*
 * No handler runs when a stack overflows, unless its thread has a signal stack. So threads that
 * have none get one, which the program does not see.
 */

/* To the calling thread, for good. */
void signal_stack_lend(void);

/* pthread_create(), which lends the thread one if the shim may have to write its core. */
int signal_stack_create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*routine)(void *), void *argument);
