#pragma once

/* Call when a file has been opened with these flags, or given them. */
void after_file_flags(int file, int flags);
