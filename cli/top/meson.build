top_reading_sources = files('rates.c')
if libncurses.found()
  commands += {'top': {
    'sources': top_reading_sources + files('job_list.c', 'columns.c', 'main.c', 'layout.c',
      'print.c', 'screen.c'),
    'dependencies': [pager_dep, jansson, libncurses],
  }}
endif
