#pragma once

/* Warns if the program that is about to be started cannot be paged. */
void before_exec(int directory, const char *path);
