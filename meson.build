project('farpage', 'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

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

threads = dependency('threads')
jansson = dependency('jansson')
libcrypto = dependency('libcrypto', version: '>=3.0')
libibverbs = dependency('libibverbs')
liblz4 = dependency('liblz4')
libnuma = dependency('numa')
librdmacm = dependency('librdmacm')
liburing = dependency('liburing')

subdir('libfarpage')
subdir('memserver')

# What gets installed is declared here, so that in the build directory the parts lie side by side.
memserver = executable('farpage-memserver', memserver_main,
  dependencies: memserver_dep, install: true)

if get_option('tests').allowed()
  subdir('tests')
endif
