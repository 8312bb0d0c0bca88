project(
  'flitway', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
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
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
isal = dependency('libisal')
jansson = dependency('jansson')
libm = cc.find_library('m')
pcap = dependency('libpcap')
threads = dependency('threads')
zlib = dependency('zlib')

subdir('lib')
subdir('app')
all_libs = []
foreach name, library : libs
  all_libs += library
endforeach
# Declared here, so that it is built as build/flitway.
flitway = executable('flitway', app_sources, dependencies: all_libs, install: true)
if get_option('tests')
  subdir('tests')
endif
