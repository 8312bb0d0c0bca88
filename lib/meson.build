# Lowest first. A library includes only those that its `uses` names, all of them earlier here.
libraries = [
  'base',
  'reduce',
  'pod',
  'ualink',
  'lb',
  'endpoint',
  'inc',
  'switch',
  'trace',
  'workload',
  'fabric',
  'config',
  'sim',
  'dataplane',
  'mgmt',
  'client',
]

lib_root = include_directories('.')
libs = {}
archives = {}
foreach name : libraries
  uses = []
  external = []
  subdir(name)
  below = []
  foreach used : uses
    below += libs[used]
  endforeach
  archive = static_library(
    'fw_' + name, sources, include_directories: lib_root, dependencies: below + external,
    pic: true, gnu_symbol_visibility: 'hidden',
  )
  archives += {name: archive}
  libs += {
    name: declare_dependency(
      link_with: archive, include_directories: lib_root, dependencies: below + external,
    ),
  }
endforeach
