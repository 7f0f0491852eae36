member_options = {'dependencies': workload_dep, 'override_options': unsanitized}
member_programs = [
  executable('filtered', 'filtered.c', kwargs: member_options),
  executable('go-ballast', '../../e2e/ballast.c', '../../preload/out_of_reach.c',
    c_args: ['-DWITH_GO_NOTE', '-DWITHOUT_MAIN'], kwargs: member_options),
  executable('posing-as-musl', 'show_preload.c', kwargs: member_options,
    link_args: '-Wl,--dynamic-linker=./ld-musl-x86_64.so.1'),
]
foreach name : ['starter', 'witness']
  member_programs += executable(name, name + '.c', kwargs: member_options)
  member_programs += executable('static-' + name, name + '.c', link_args: '-static',
    kwargs: member_options)
endforeach

foreach name : ['inheritance', 'limits', 'seccomp', 'stop']
  test('members-' + name, find_program(name + '.sh'),
    suite: 'e2e', env: harness_env, depends: e2e_needs + member_programs, timeout: 300)
endforeach
