project(
  'flitway', 'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'debug=true', 'optimization=3', 'warning_level=2'],
)

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFLITWAY_VERSION="@0@"'.format(meson.project_version()),
  '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wundef', '-Wvla',
  '-Wwrite-strings',
  # The oldest CPU that DPDK runs on. Newer instructions are chosen at run time.
  '-march=corei7',
  # That CPU's tuning would split every unaligned 32-byte move in the AVX2 code.
  '-mtune=generic',
  # The libraries are position-independent for libflitway, which exports none of their names.
  '-fno-semantic-interposition',
  language: 'c',
)
# Otherwise gcc makes a slow `rep movs` of every copy that it knows to be short.
add_project_arguments(cc.get_supported_arguments('-mstringop-strategy=libcall'), language: 'c')

# By library. The sanitized build is at -O0, which compiles several times as fast.
library_args = {}
fuzz_args = ['-fsanitize=fuzzer-no-link']
if get_option('fuzz')
  # Busy ones are those that tests spend their time in. Fuzzers see into those with fuzz_args.
  busy = ['-O1']
  library_args = {
    'base': busy + fuzz_args,
    'config': fuzz_args,
    'decode': fuzz_args,
    'endpoint': busy + fuzz_args,
    'fec': busy,
    'files': fuzz_args,
    'inc': fuzz_args,
    'lb': fuzz_args,
    'pod': fuzz_args,
    'reduce': busy + fuzz_args,
    'security': fuzz_args,
    'switch': busy + fuzz_args,
    'ualink': busy + fuzz_args,
  }
endif

archive_reader = dependency('libarchive')
crypto = dependency('libcrypto', version: '>= 3.0')
dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
ipsec_mb = cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h')
isal = dependency('libisal')
jansson = dependency('jansson')
libm = cc.find_library('m')
microhttpd = dependency('libmicrohttpd', include_type: 'system')
mpi = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
pcap = dependency('libpcap')
systemd = dependency('libsystemd')
threads = dependency('threads')
zlib = dependency('zlib')

public_header = include_directories('include')
subdir('lib')
subdir('app')
all_libs = []
foreach name, library : libs
  all_libs += library
endforeach
# Declared here, so that it is built as build/flitway. `bench rma` loads the libflitway beside it.
flitway = executable(
  'flitway', app_sources, dissector, dependencies: all_libs + ipsec_mb, build_rpath: '$ORIGIN',
  install: true,
)

exports = 'lib/client/flitway.map'
install_headers('include/flitway.h')
# nodelete: DPDK's threads, once started, outlive any dlclose().
libflitway = shared_library(
  'flitway', link_whole: archives['client'], dependencies: libs['client'],
  link_args: [
    '-Wl,--version-script=' + meson.project_source_root() / exports, '-Wl,-z,nodelete',
    client_link_args,
  ],
  link_depends: exports, version: meson.project_version(), soversion: '0', install: true,
)
# The second serves PKG_CONFIG_PATH=build, with nothing installed.
foreach file, places : {
  'flitway.pc': [get_option('prefix') / get_option('includedir'), get_option('prefix') / get_option('libdir')],
  'flitway-uninstalled.pc': [meson.project_source_root() / 'include', meson.project_build_root()],
}
  installed = file == 'flitway.pc'
  configure_file(
    input: 'lib/client/flitway.pc.in', output: file,
    configuration: {
      'version': meson.project_version(),
      'includedir': places[0].replace(' ', '\\ '),
      'libdir': places[1].replace(' ', '\\ '),
      'rpath': installed ? '' : ' -Wl,-rpath,${libdir}',
    },
    install: installed, install_dir: get_option('libdir') / 'pkgconfig',
  )
endforeach
if mpi.found()
  libflitway_mpi = shared_library(
    'flitway-mpi', mpi_sources, include_directories: [lib_root, public_header],
    link_with: libflitway, dependencies: [mpi, threads], gnu_symbol_visibility: 'hidden',
    install: true, install_rpath: '$ORIGIN',
  )
  # `bench mpi` looks for its ranks' program beside the libraries.
  bench_mpi_rank = executable(
    'flitway-bench-mpi', 'app/bench/mpi_rank.c', include_directories: [lib_root, public_header],
    link_with: libflitway, dependencies: mpi, install: true, install_dir: get_option('libdir'),
  )
endif
subdir('examples')
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
