stand_ins = []
foreach name : ['salloc', 'sbatch', 'srun']
  stand_ins += import('fs').copyfile('unpaged.sh', name,
    install: true, install_dir: pagerdir / 'slurm', install_mode: 'rwxr-xr-x', install_tag: 'runtime')
endforeach

commands += {'slurm': {
  'sources': job_start_sources + files('allocation.c', 'lenders.c', 'main.c', 'spawn.c',
    '../install_paths.c', '../supervise.c'),
  'c_args': cli_c_args + ['-DBINDIR_FROM_PAGER="@0@"'.format(bindir_from_pager)],
  'dependencies': [contract_dep, net_dep],
  'link_depends': stand_ins,
}}
