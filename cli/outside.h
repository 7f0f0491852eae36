#pragma once

/* `farpage outside`: runs a program that is no part of the caller's job. */
int outside_command(int argc, char **argv);
