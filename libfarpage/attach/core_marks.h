#pragma once

/*
 * An agent's task, whose argument is its window. It puts into the kernel's core dump what the pager
 * needs to complete it: a tag that tells it from any other, and the pages that are being evicted.
 */
long core_marks_set(const void *window);
