#pragma once

/*
 * A program can fill its static arrays and end between two of the pager's samples. So one that has
 * large ones, and has grown, waits to be measured as it exits. One without makes no system call.
 */
void static_data_find(void);
void static_data_report(void);
