hostnames = executable('hostnames', 'hostnames.c', dependencies: base_dep)

slurm_tests = {
  'e2e': ['bad_arguments', 'captive_server'],
  'programs': ['example_and_scancel', 'host_lists_are_slurms', 'the_readmes_job'],
  'long': ['time_limit', 'servers_ignore_signals_to_the_job',
    'sigkill_ends_the_servers_while_the_job_goes_on', 'a_program_that_outstays_its_notice',
    'a_mirror_survives_a_dead_server', 'streams_and_status_are_the_commands', 'ctrl_c_under_salloc',
    'the_command_can_use_srun', 'arrays_and_jobs_submitted_from_a_step',
    'a_job_that_the_command_submits_has_its_own_budget_and_files', 'a_user_who_is_not_root',
    'inherited_servers_leave_only_their_transport', 'node_suffix', 'installed_tree',
    'unfit_allocations', 'a_node_without_farpage', 'a_server_that_never_answers'],
}
foreach suite, names : slurm_tests
  foreach name : names
    test('slurm-' + name, find_program('slurm.sh'), args: 'test_' + name, suite: suite,
      env: harness_env, timeout: 300,
      depends: product + [hostnames] + (name == 'installed_tree' ? [public_library, bench, bench_worker] : []))
  endforeach
endforeach
