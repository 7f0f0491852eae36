#pragma once

/* The job's own code logs what it can live with. Here such a line is kept, to become a finding. */
void log_capture_start(void);

/* The calling thread's latest line, or NULL. It is given once, and lasts until the next. */
const char *log_capture_take(void);
