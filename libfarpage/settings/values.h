#pragma once

/* The values of settings that no type of option describes. See struct option_spec. */

#include "base/error.h"

#include <limits.h>

int path_make_absolute(const char *path, char absolute[PATH_MAX]);

/* These get their own field. */
int value_parse_servers(const char *text, void *servers, struct error *error);
int value_parse_code(const char *text, void *code, struct error *error);
int value_parse_job_name(const char *text, void *name, struct error *error);
int value_parse_stats(const char *text, void *path, struct error *error);
int value_parse_record(const char *text, void *path, struct error *error);

/* These get the whole struct settings. */
int value_parse_key_file(const char *text, void *target, struct error *error);
int value_parse_spill_dir(const char *text, void *target, struct error *error);
int value_finish_numa_node(void *target, struct error *error);
int value_finish_redundancy(void *target, struct error *error);
int value_finish_server_timeout(void *target, struct error *error);
