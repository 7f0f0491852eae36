sealing_tools = []
foreach tool : ['marked', 'server_memory']
  sealing_tools += executable(tool.replace('_', '-'), tool + '.c',
    dependencies: workload_dep, override_options: unsanitized)
endforeach

foreach name : ['secrecy', 'tampering']
  test(name, find_program(name + '.sh'),
    suite: 'e2e', env: harness_env, depends: e2e_needs + sealing_tools, timeout: 300)
endforeach
