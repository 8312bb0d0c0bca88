# Lowest first. A library includes only those that its `uses` names, all of them earlier here.
libraries = [
  'base',
  'reduce',
  'files',
  'pod',
  'fec',
  'ualink',
  'security',
  'lb',
  'endpoint',
  'inc',
  'switch',
  'decode',
  'workload',
  'config',
  'runtime',
  'scenario',
  'sim',
  'dataplane',
  'report',
  'mgmt',
  'client',
  'mpi',
]

lib_root = include_directories('.')
libs = {}
archives = {}
foreach name : libraries
  if not fs.exists(name / 'meson.build')
    continue
  endif
  uses = []
  external = []
  subdir(name)
  below = []
  foreach used : uses
    below += libs[used]
  endforeach
  archive = static_library(
    'fw_' + name, sources, include_directories: lib_root, dependencies: below + external,
    c_args: library_args.get(name, []), pic: true, gnu_symbol_visibility: 'hidden',
  )
  archives += {name: archive}
  libs += {
    name: declare_dependency(
      link_with: archive, include_directories: lib_root, dependencies: below + external,
    ),
  }
endforeach

# libflitway-mpi.so uses only flitway.h, so it is no archive.
mpi_sources = files(
  'mpi/call.c', 'mpi/entry.c', 'mpi/move.c', 'mpi/reduce.c', 'mpi/route.c', 'mpi/session.c',
  'mpi/wait.c',
)
