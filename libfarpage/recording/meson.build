recording_lib = static_library('recording',
  'format.c', 'recording.c', 'recording_writer.c', 'sampling.c',
  dependencies: [base_dep, libisal])
recording_dep = declare_dependency(link_with: recording_lib, dependencies: [base_dep, libisal])
