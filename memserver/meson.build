memserver_main = files('main.c')
memserver_dep = declare_dependency(dependencies: net_dep)
