#pragma once

/*
 * A file system made of the input, so that no path in it leads to a real file. The linker sends the
 * product's calls here. A file is found by the last part of its path, and follows a heading such as
 * tail(1) prints between files: "\n==> NAME <==\n". Every directory exists.
 */

#include "input.h"

/* Returns what comes before the first heading. */
struct input files_mount(struct input input);

/* Sets errno if there is no such file. */
bool files_find(const char *path, struct input *content);

/* Whether `prefix`, and then `text`, stand somewhere in the file. */
bool files_hold(const char *path, const char *prefix, const char *text);

/* Returns a descriptor, or -1 with errno set. */
int files_open(const char *path);
