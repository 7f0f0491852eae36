#pragma once

/*
 * The parsers of single commands. Each NAME_flags.c includes the command's main.c, to call its
 * static parsers and nothing that acts on them. Its main() is static there, so is never linked.
 */

#include "input.h"

void try_slowdown(const char *text);
void try_report(int count, char **arguments);

/* It may add to the environment. */
void try_tune(int count, char **arguments);

void try_top(int count, char **arguments);

/* A command with an option of every type. */
void try_every_option(int count, char **arguments);

/* These read the files that are mounted. */
void try_allocation(void);
void try_job_list(void);
