#pragma once

#include "options/command.h"

#include <stdio.h>

void help_print(const struct command *command, FILE *out);

/*
 * `--help=tsv`: the same, for the man pages and completion. Each line is one of these, with tabs:
 *
 *     usage     NAME AND SYNOPSIS
 *     text      LINE, or nothing at the end of a paragraph
 *     command   NAME  HELP
 *     flag      --FLAG  -SHORT  SYNTAX  VALUE|VALUE...  HELP  VARIABLE AND DEFAULT
 *     operands  program, or files
 */
void help_print_records(const struct command *command, FILE *out);
