libdir_from_pagerdir = run_command(realpath, pagerdir, libdir, check: true).stdout().strip()

commands += {'doctor': {
  'sources': job_start_sources + files('../../libfarpage/job/kernel_check.c',
    'disk.c', 'findings.c', 'installation.c', 'kernel.c', 'main.c', 'memory.c',
    'rdma.c', 'servers.c', 'setup.c'),
  'c_args': ['-DBINDIR_FROM_PAGERDIR="@0@"'.format(bindir_from_pager),
    '-DLIBDIR_FROM_PAGERDIR="@0@"'.format(libdir_from_pagerdir)],
  'dependencies': [contract_dep, speed_test_dep, jansson],
}}
