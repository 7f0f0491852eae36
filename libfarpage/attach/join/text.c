#include "attach/join/text.h"

#include <errno.h>
#include <string.h>

size_t text_join_list(char *buffer, size_t size, const char *const *parts)
{
    size_t length = 0;
    for (; *parts; parts++)
        for (const char *at = *parts; *at && length + 1 < size; at++)
            buffer[length++] = *at;
    buffer[length] = '\0';
    return length;
}

const char *text_decimal(uint64_t number, char digits[DECIMAL_BYTES])
{
    char *at = digits + DECIMAL_BYTES - 1;
    *at = '\0';
    do
        *--at = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    return at;
}

const char *text_of_error(long status)
{
    const char *text = strerrordesc_np((int)-status);
    return text ? text : "unknown error";
}

const char *text_of_shortage(long status)
{
    return status == -EAGAIN   ? "the limit on processes is reached: raise ulimit -u, or pids.max"
           : status == -EMFILE ? "the limit on descriptors is reached: raise ulimit -n"
           : status == -ENOMEM ? "the limit on address space is reached: raise ulimit -v or -d"
                               : text_of_error(status);
}

size_t text_count(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

const char *text_find_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}
