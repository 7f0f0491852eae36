project('farpage', 'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  # Without dpkg-dev, Meson would choose a libdir that Debian's loader does not search.
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'])

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('farpage needs Linux on x86-64')
endif

cc = meson.get_compiler('c')
prefix = get_option('prefix')
bindir = prefix / get_option('bindir')
libdir = prefix / get_option('libdir')
pagerdir = prefix / get_option('libexecdir') / 'farpage'

add_project_arguments(
  '-D_GNU_SOURCE', '-fvisibility=hidden', '-Wshadow', '-Wformat=2', '-Wmissing-prototypes',
  '-DFARPAGE_VERSION="@0@"'.format(meson.project_version()),
  language: 'c')

# Builds that are not for speed check the lock order and the page tables' invariants as they run.
if get_option('optimization') in ['0', 'g'] or get_option('b_sanitize') != 'none'
  add_project_arguments('-DFARPAGE_VALIDATE', language: 'c')
endif

threads = dependency('threads')
jansson = dependency('jansson')
libcrypto = dependency('libcrypto', version: '>=3.0')
libdl = dependency('dl')
libibverbs = dependency('libibverbs')
libisal = dependency('libisal')
liblz4 = dependency('liblz4')
libnuma = dependency('numa')
librdmacm = dependency('librdmacm')
libsodium = dependency('libsodium')
libssl = dependency('libssl', version: '>=3.0')
liburing = dependency('liburing')

libmicrohttpd = dependency('libmicrohttpd', required: get_option('metrics'))
libncurses = dependency('ncursesw', required: get_option('top'))
libsystemd = dependency('libsystemd', required: get_option('systemd'))
foreach name, library : {'METRICS': libmicrohttpd, 'TOP': libncurses, 'SYSTEMD': libsystemd}
  add_project_arguments('-DHAVE_@0@=@1@'.format(name, library.found().to_int()), language: 'c')
endforeach

# The parts find one another by relative paths, so an installed tree can be moved.
realpath = [find_program('realpath'), '--canonicalize-missing', '--no-symlinks', '--relative-to']
pager_from_libdir = run_command(realpath, libdir, pagerdir, check: true).stdout().strip()
pager_from_bindir = run_command(realpath, bindir, pagerdir, check: true).stdout().strip()
bindir_from_pager = run_command(realpath, pagerdir, bindir, check: true).stdout().strip()
libdir_from_bindir = run_command(realpath, bindir, libdir, check: true).stdout().strip()

# For code that runs inside other programs, or under the shim.
unsanitized = ['b_sanitize=none']

subdir('libfarpage')
subdir('cli')
subdir('memserver')
subdir('preload')
subdir('bench')

# What gets installed is declared here, so that in the build directory the parts lie side by side.
command_programs = []
foreach name, command : commands
  command_programs += executable('farpage-' + name, kwargs: command,
    install: true, install_dir: pagerdir)
endforeach
farpage = executable('farpage', cli_sources, c_args: cli_c_args, link_depends: command_programs,
  dependencies: [contract_dep, pool_key_dep], install: true)
pager = executable('farpage-pager', pager_process_sources,
  dependencies: [pager_dep, jansson], install: true, install_dir: pagerdir)
preload = shared_library('farpage-preload', preload_sources,
  c_args: preload_c_args, link_args: preload_link_args, include_directories: libfarpage_include,
  override_options: unsanitized, install: true)
public_library = shared_library('farpage', link_whole: [objects_lib, regions_lib],
  dependencies: objects_deps,
  link_args: ['-Wl,--version-script=' + library_exports, '-Wl,-z,nodelete', '-Wl,-z,now'],
  link_depends: library_exports, version: meson.project_version(), soversion: 0, install: true)
library_dep = declare_dependency(link_with: public_library, include_directories: library_include)
install_headers(library_header)
import('pkgconfig').generate(name: 'farpage', libraries: ['-L${libdir}', '-lfarpage'],
  description: 'Far memory: regions, objects, arrays and hash tables')
memserver = executable('farpage-memserver', memserver_main,
  dependencies: memserver_dep, install: true)
bench = executable('farpage-bench', bench_sources, c_args: bench_c_args,
  dependencies: bench_deps, install: true)
bench_worker = executable('farpage-bench-worker', bench_worker_sources,
  include_directories: libfarpage_include, dependencies: [libm, threads],
  override_options: unsanitized, install: true, install_dir: pagerdir)
executable('library-trial', library_trial_sources, dependencies: [base_dep, library_dep, libm])
executable('delay-proxy', delay_proxy_sources, dependencies: [base_dep, contract_dep])
if has_cuda
  gpu_module = custom_target(input: gpu_module_source, output: gpu_module_file,
    command: gpu_module_command, depfile: gpu_module_file + '.d', build_by_default: true,
    install: true, install_dir: pagerdir)
endif

subdir('examples')
subdir('packaging')

summary({
  'Prometheus metrics': libmicrohttpd.found(),
  'farpage top': libncurses.found(),
  'systemd service': libsystemd.found(),
  'CUDA coder': has_cuda,
  'Jerasure in farpage-bench': jerasure.found(),
}, bool_yn: true)

if get_option('tests').allowed()
  subdir('tests')
endif
