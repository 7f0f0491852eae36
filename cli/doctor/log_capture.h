#pragma once

/* The job's own code logs what it can live with. Here such a line is kept, to become a finding. */
void overhear_start(void);

/* The calling thread's latest line, or NULL. It is given once, and lasts until the next. */
const char *overhear_take(void);
