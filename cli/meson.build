cli_sources = job_start_sources + files('keygen.c', 'main.c', 'outside.c', 'install_paths.c',
  'run.c', 'supervise.c', '../libfarpage/attach/join/environment.c')
cli_c_args = ['-DPAGER_FROM_BINDIR="@0@"'.format(pager_from_bindir),
  '-DLIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir)]

# `farpage NAME` runs the program farpage-NAME. Each has sources and dependencies, and maybe c_args.
commands = {}
subdir('speed_test')
subdir('doctor')
subdir('pool')
subdir('report')
subdir('slurm')
subdir('top')
subdir('tune')
