# A setup runs some of the suites, as in `meson test -C build --setup long`. Which ones depends on
# the build's sanitizer, and the first setup is the default.
suites = [
  'unit',      # tests/LIB/NAME_test.c
  'e2e',       # tests/e2e/NAME_test.sh
  'long',      # tests/e2e/NAME_long_test.sh
  'full',      # tests of the first two suites again, at their full size
  'lint',
  'analyzer',
  'fuzz',
  'address',   # end-to-end tests that are quick under AddressSanitizer
  'slow',      # tests that only the long setup runs under it
  'threads',   # what crosses threads
  'manual',    # tests whose length the user chooses, or that need a Debian mirror
]
sanitizer = get_option('b_sanitize')
# By suite: the tests that this build takes out of their usual one.
chosen = {}
if sanitizer == 'none'
  setups = {
    'quick': {'suites': ['unit', 'e2e', 'lint']},
    'long': {'suites': ['long', 'full', 'analyzer']},
    'sweep': {'suites': ['unit', 'e2e', 'long'], 'timeout_multiplier': 0},
  }
elif sanitizer == 'thread'
  setups = {'long': {'suites': ['threads']}}
  chosen = {
    'threads': [
      'base/containers', 'dataplane/core', 'dataplane/doorbell', 'dataplane/shared_queue',
      'mgmt/manager', 'e2e/client', 'e2e/collective_cores', 'e2e/memif',
    ],
  }
else
  setups = {
    # A first look. The long setup runs these again with all their seeds, and fuzzes at random.
    'quick': {
      'suites': ['unit', 'address', 'fuzz'],
      'env': {'FLITWAY_SEED_PERCENT': '10', 'FLITWAY_SECONDS': '2', 'FLITWAY_FUZZ_SEED': '1'},
    },
    'long': {'suites': ['unit', 'address', 'slow', 'fuzz']},
  }
  chosen = {
    'address': ['e2e/config_errors', 'e2e/run', 'e2e/sim'],
    'slow': [
      'decode/round_trip', 'inc/cores', 'inc/failures', 'inc/pauses', 'inc/recovery', 'inc/small',
      'inc/topologies', 'lb/faults', 'mgmt/manager', 'pod/routes', 'reduce/reduce', 'sim/sharing',
      'e2e/cli', 'e2e/client', 'e2e/collective_addresses', 'e2e/collective_files',
      'e2e/collective_sim', 'e2e/credits', 'e2e/ctl', 'e2e/decode', 'e2e/faults', 'e2e/faults_run',
      'e2e/fixtures', 'e2e/outputs', 'e2e/processes', 'e2e/security', 'e2e/startup',
      'e2e/telemetry', 'e2e/tenants', 'e2e/topo', 'e2e/trace', 'e2e/trace_recovery',
    ],
  }
endif
# The percentage of their usual seeds at which these unit tests try every case that they have.
full_size = {'inc/arithmetic': 500, 'inc/topologies': 300, 'sim/lossless': 1000}

is_default = true
foreach name, setup : setups
  others = []
  foreach suite : suites
    others += suite in setup['suites'] ? [] : suite
  endforeach
  add_test_setup(
    name, exclude_suites: others, env: setup.get('env', {}), is_default: is_default,
    exe_wrapper: sanitizer == 'none' ? [] : find_program('sanitized.sh'),
    timeout_multiplier: setup.get('timeout_multiplier', sanitizer == 'none' ? 1 : 5),
  )
  is_default = false
endforeach
suite_of = {}
foreach suite, names : chosen
  foreach name : names
    suite_of += {name: suite}
  endforeach
endforeach
declared = []

tests_root = include_directories('.')
cmocka = dependency('cmocka')
cmocka = declare_dependency(
  dependencies: cmocka, link_args: '-Wl,--wrap=_skip,--wrap=_cmocka_run_group_tests',
  link_with: static_library(
    'skipped', 'base/skipped.c', dependencies: cmocka, include_directories: [tests_root, lib_root],
  ),
)
# Tests of public sample files skip when those are not beside the checkout.
test_env = {
  'FLITWAY_SHARED': meson.project_source_root() / '..' / 'shared',
  'FLITWAY_SOURCE': meson.project_source_root(),
}

# The time goes into building the tests' own code, and not into running it.
test_options = get_option('optimization') in ['2', '3'] ? ['optimization=1', 'debug=false'] : []
quick_linker = cc.get_supported_link_arguments('-fuse-ld=lld')
# By FOLDER_NAME. Each is compiled once, however many folders list it.
helper_archives = {}

# tests/LIB/meson.build lists `unit_tests` (NAME_test.c), `fuzzers` (NAME_fuzz.c), the `helpers`
# that they share, and in `uses` and `external` any library that they need besides LIB.
foreach name : libraries
  if not fs.exists(name / 'meson.build')
    continue
  endif
  unit_tests = []
  fuzzers = []
  helpers = []
  uses = []
  external = []
  subdir(name)
  needs = [cmocka, libs[name]] + external
  foreach used : uses
    needs += libs[used]
  endforeach
  common = {
    'dependencies': needs, 'include_directories': tests_root, 'override_options': test_options,
  }
  support = []
  foreach helper : helpers
    key = fs.name(fs.parent(helper)) + '_' + fs.stem(helper)
    if key not in helper_archives
      helper_archives += {key: static_library(key, helper, kwargs: common)}
    endif
    support += helper_archives[key]
  endforeach
  foreach unit : unit_tests
    program = executable(
      '@0@_@1@_test'.format(name, unit), name / unit + '_test.c',
      link_with: support, link_args: quick_linker, kwargs: common,
    )
    id = name / unit
    test(id, program, suite: suite_of.get(id, 'unit'), env: test_env, timeout: 120)
    declared += id
    if id in full_size
      seeds = {'FLITWAY_SEED_PERCENT': full_size[id].to_string()}
      test(id + '_full', program, suite: 'full', env: test_env + seeds, timeout: 600)
    endif
  endforeach
  foreach target : fuzzers
    source = name / target + '_fuzz.c'
    if get_option('fuzz')
      program = executable(
        target + '_fuzz', source,
        c_args: fuzz_args, link_with: support, link_args: '-fsanitize=fuzzer', kwargs: common,
      )
      test(
        'fuzz' / target, find_program('fuzz.sh'), suite: 'fuzz', timeout: 0,
        args: [program, meson.current_source_dir() / name / target],
      )
    else
      # Compiled in every build, so that warnings and clang-tidy cover it.
      static_library(target + '_fuzz', source, kwargs: common)
    endif
  endforeach
endforeach

subdir('chaos')
subdir('e2e')
subdir('lint')
subdir('packaging')
subdir('stress')

foreach name : suite_of.keys() + full_size.keys()
  assert(name in declared, 'tests/meson.build lists @0@, which is no test'.format(name))
endforeach
