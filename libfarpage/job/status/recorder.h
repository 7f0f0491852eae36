#pragma once

#include "job/state/job.h"

/* Keeps the recording that --record asks for. Without that setting, these do nothing. */

/* Call it before any process joins. */
int recorder_open(struct job *job, struct error *error);

/* Makes the file whole as it stands. If the job goes on, so does the recording. */
void recorder_conclude(void);

/* Call it before the pager is closed. */
void recorder_close(void);
