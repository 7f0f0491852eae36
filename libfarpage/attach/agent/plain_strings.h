#pragma once

/*
 * The build puts this before every file that runs on the agent's thread. Sanitizers put their own
 * string functions in front of libc's, and those need the TLS that the agent lacks. So these names
 * lead to private ones, and so do the calls that the compiler adds.
 */

#include <stddef.h>

#define PLAIN(name) __asm__("plain_" #name) __attribute__((visibility("hidden")))

void *memcpy(void *to, const void *from, size_t bytes) PLAIN(memcpy);
void *memmove(void *to, const void *from, size_t bytes) PLAIN(memmove);
void *memset(void *to, int byte, size_t bytes) PLAIN(memset);
void *memchr(const void *memory, int byte, size_t bytes) PLAIN(memchr);
int memcmp(const void *a, const void *b, size_t bytes) PLAIN(memcmp);
void *mempcpy(void *to, const void *from, size_t bytes) PLAIN(mempcpy);
size_t strnlen(const char *text, size_t most) PLAIN(strnlen);
size_t strlen(const char *text) PLAIN(strlen);
char *strchr(const char *text, int character) PLAIN(strchr);
char *strrchr(const char *text, int character) PLAIN(strrchr);
int strcmp(const char *a, const char *b) PLAIN(strcmp);
int strncmp(const char *a, const char *b, size_t most) PLAIN(strncmp);
char *strstr(const char *text, const char *part) PLAIN(strstr);
size_t strspn(const char *text, const char *set) PLAIN(strspn);
size_t strcspn(const char *text, const char *set) PLAIN(strcspn);
