churn = executable('churn', 'churn.c',
  dependencies: [workload_dep, threads], override_options: unsanitized)
redundancy_needs = e2e_needs + [churn]

test('survival', find_program('survival.sh'),
  args: ['test_4_plus_2_survives_two_killed', 'test_4_plus_2_survives_one_frozen',
         'test_a_mirror_survives_one_killed', 'test_a_second_death_during_repair',
         'test_a_pause_and_then_a_death_with_no_disk',
         'test_wrong_bytes_are_rebuilt_and_their_server_is_left',
         'test_three_lost_from_4_plus_2_end_the_job',
         'test_a_lone_server_that_comes_back_empty_ends_the_job',
         'test_too_few_servers_are_refused_at_the_start', 'test_a_job_spreads_by_free_room'],
  suite: ['e2e', 'slow'], env: harness_env, depends: redundancy_needs, timeout: 300)
test('chaos', find_program('chaos.sh'),
  suite: ['e2e', 'slow'], env: harness_env, depends: redundancy_needs, timeout: 300)
# It expects no server to be lost, and one that other tests keep from the CPUs rightly is.
test('drain', find_program('drain.sh'),
  suite: ['e2e', 'slow'], env: harness_env, depends: redundancy_needs, timeout: 300, is_parallel: false)
test('job-coders', find_program('coders.sh'),
  suite: 'e2e', env: harness_env, depends: redundancy_needs + coder_test_modules, timeout: 300)

test('survival-large', find_program('survival.sh'),
  args: ['test_three_die_ten_seconds_apart', 'test_the_room_that_4_plus_2_takes'],
  suite: 'long', env: harness_env, depends: redundancy_needs, timeout: 900, is_parallel: false)
test('outage-long', find_program('chaos.sh'), args: 'test_an_outage_is_ridden_out_with_no_redundancy',
  suite: 'long', env: harness_env + {'OUTAGE_SECONDS': '120'}, depends: redundancy_needs,
  timeout: 600)
test('chaos-long', find_program('chaos.sh'), args: 'test_chaos',
  suite: 'long', env: harness_env + {'ROUNDS': '200', 'SEED': '2'}, depends: redundancy_needs,
  timeout: 3600)
