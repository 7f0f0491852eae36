libm = cc.find_library('m')
chart_lib = static_library('chart', 'document.c', 'frame.c', 'scale.c', 'svg.c',
  dependencies: base_dep)
chart_dep = declare_dependency(link_with: chart_lib, dependencies: [base_dep, libm])
