#pragma once

/* The descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, or -1. */
int descriptor_of_path(const char *path);
