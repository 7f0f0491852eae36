libfarpage_include = include_directories('.')

# Each part may use only those above it.
subdir('base')
subdir('net')
subdir('store')
