#pragma once

#include "job_list.h"

/* Call it once curses has started. */
void page_choose_colours(void);

/* The rows that the screen has for jobs. */
int page_height(void);

/* Draws the jobs from line `scrolled` on, or from the nearest that fills the screen. Returns it. */
int page_draw(const struct job_list *list, int scrolled);
