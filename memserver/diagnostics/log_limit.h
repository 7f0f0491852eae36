#pragma once

#include <stdint.h>

/* Bounds one kind of warning that others can cause at will. It starts as zeros. */
struct log_limit {
    uint64_t period_end;
    uint32_t shown;
    uint64_t omitted;
};

/* For any thread. Logs ten lines a minute at most, and counts the rest in the next that it logs. */
__attribute__((format(printf, 2, 3))) void log_limit_warn(struct log_limit *log_limit,
                                                          const char *format, ...);
