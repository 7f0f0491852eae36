docdir = prefix / get_option('datadir') / 'doc' / 'farpage'
places = {'BINDIR': bindir, 'DOCDIR': docdir}

install_data('../README.md', '../CHANGELOG.md', '../CONTRIBUTING.md', install_dir: docdir)
install_subdir('../docs', install_dir: docdir)
install_subdir('../examples', install_dir: docdir, exclude_files: 'meson.build')
install_data('farpage-memserver.default', install_dir: docdir / 'examples')

# udev and systemd look under /usr and /usr/local. Under another prefix these do nothing.
install_data('60-farpage.rules', install_dir: 'lib/udev/rules.d')
if libsystemd.found()
  configure_file(input: 'farpage-memserver.service.in', output: '@BASENAME@', configuration: places,
    install_dir: 'lib/systemd/system')
endif

# The pages are made by running the programs, which a sanitizer's runtime may refuse to do here.
makes_manuals = meson.can_run_host_binaries() and get_option('b_sanitize') == 'none'
manuals = []
foreach name, program : {'farpage': farpage, 'farpage-bench': bench, 'farpage-memserver': memserver}
  install_data('completion.bash', rename: name + '.bash',
    install_dir: get_option('datadir') / 'bash-completion' / 'completions')
  if makes_manuals
    manuals += custom_target(input: 'man' / name + '.1.in', output: name + '.1', capture: true,
      command: [find_program('man/render.py'), '@INPUT@',
        program, meson.project_version(), docdir],
      depends: command_programs, install: true, install_dir: get_option('mandir') / 'man1')
  endif
endforeach
