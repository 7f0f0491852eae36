peak_memory = executable('peak-memory', 'peak_memory.c', override_options: unsanitized)
