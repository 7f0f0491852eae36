/* `volatile` keeps the compiler from turning a loop into a call to the function that it is in. */

#include "attach/agent/plain_strings.h"

#include <stdbool.h>
#include <stdint.h>

void *memcpy(void *to, const void *from, size_t bytes)
{
    void *at = to;
    __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(bytes) : : "memory");
    return to;
}

void *mempcpy(void *to, const void *from, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    return to;
}

void *memmove(void *to, const void *from, size_t bytes)
{
    typedef volatile uint64_t __attribute__((aligned(1), may_alias)) word;
    if ((uintptr_t)to - (uintptr_t)from >= bytes) {
        void *at = to;
        __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(bytes) : : "memory");
        return to;
    }
    for (; bytes >= sizeof(word); bytes -= sizeof(word))
        ((word *)((char *)to + bytes))[-1] = ((const word *)((const char *)from + bytes))[-1];
    while (bytes-- > 0)
        ((volatile char *)to)[bytes] = ((const char *)from)[bytes];
    return to;
}

void *memset(void *to, int byte, size_t bytes)
{
    void *at = to;
    __asm__ volatile("rep stosb" : "+D"(at), "+c"(bytes) : "a"(byte) : "memory");
    return to;
}

void *memchr(const void *memory, int byte, size_t bytes)
{
    for (const volatile uint8_t *at = memory; bytes > 0; at++, bytes--)
        if (*at == (uint8_t)byte)
            return (void *)at;
    return NULL;
}

static int compare(const volatile uint8_t *a, const uint8_t *b, size_t most, bool is_text)
{
    for (size_t i = 0; i < most; i++)
        if (a[i] != b[i] || (is_text && b[i] == 0))
            return a[i] - b[i];
    return 0;
}

int memcmp(const void *a, const void *b, size_t bytes)
{
    return compare(a, b, bytes, false);
}

int strncmp(const char *a, const char *b, size_t most)
{
    return compare((const uint8_t *)a, (const uint8_t *)b, most, true);
}

int strcmp(const char *a, const char *b)
{
    return compare((const uint8_t *)a, (const uint8_t *)b, SIZE_MAX, true);
}

size_t strnlen(const char *text, size_t most)
{
    size_t length = 0;
    while (length < most && ((const volatile char *)text)[length])
        length++;
    return length;
}

size_t strlen(const char *text)
{
    return strnlen(text, PTRDIFF_MAX);
}

char *strchr(const char *text, int character)
{
    for (; *text != (char)character; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strrchr(const char *text, int character)
{
    for (size_t end = strlen(text) + 1; end-- > 0;)
        if (text[end] == (char)character)
            return (char *)text + end;
    return NULL;
}

char *strstr(const char *text, const char *part)
{
    for (size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

static size_t span(const char *text, const char *set, bool inside)
{
    size_t length = 0;
    while (text[length] && (strchr(set, text[length]) != NULL) == inside)
        length++;
    return length;
}

size_t strspn(const char *text, const char *set)
{
    return span(text, set, true);
}

size_t strcspn(const char *text, const char *set)
{
    return span(text, set, false);
}
