#pragma once

#include <stdint.h>

/* A process can fill its memory and exit between two of the pager's samples, so it asks for one. */

/* Call it as the process starts. */
void exit_sample_find_static_data(void);

/* A writable mapping that stays local has been made. */
void exit_sample_note_mapping(uint64_t bytes);

/* Call it at the exit. A small process makes no system call. */
void exit_sample_request(void);
