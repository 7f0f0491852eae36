#include "attach/text.h"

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

uint64_t text_to_number(const char *text)
{
    uint64_t value = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        value = value * 10 + (uint64_t)(*text - '0');
    return value;
}

const char *text_stat_field(const char *stat, enum stat_field field)
{
    const char *at = strrchr(stat, ')');
    for (int passed = STAT_STATE; at && passed <= (int)field; passed++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : stat + strlen(stat);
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

const char *text_find_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}
