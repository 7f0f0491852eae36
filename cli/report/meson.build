report_lib = static_library('report',
  'description.c', 'heat.c', 'json.c', 'page.c', 'plot_heat.c', 'plot_latency.c',
  'plot_slowdown.c', 'plot_time.c', 'summary.c', 'text.c',
  dependencies: [chart_dep, recording_dep, replay_dep, jansson])
report_dep = declare_dependency(link_with: report_lib, include_directories: '.',
  dependencies: [chart_dep, recording_dep, replay_dep, jansson])

commands += {'report': {'sources': files('main.c'), 'dependencies': report_dep}}
