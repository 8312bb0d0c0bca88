cmocka = dependency('cmocka')
tests_root = include_directories('.')
# Tests that read the reference material skip when it is not beside the checkout.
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
# that they share, and in `uses` any library that they need besides LIB.
foreach name : libraries
  if not fs.exists(name / 'meson.build')
    continue
  endif
  unit_tests = []
  fuzzers = []
  helpers = []
  uses = []
  subdir(name)
  needs = [cmocka, libs[name]]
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
    test(name / unit, program, suite: 'unit', env: test_env, timeout: 120)
  endforeach
  foreach target : fuzzers
    source = name / target + '_fuzz.c'
    if get_option('fuzz')
      executable(
        target + '_fuzz', source,
        c_args: fuzz_args, link_with: support, link_args: '-fsanitize=fuzzer', kwargs: common,
      )
    else
      # Compiled in every build, so that warnings and clang-tidy cover it.
      static_library(target + '_fuzz', source, kwargs: common)
    endif
  endforeach
endforeach

subdir('chaos')
subdir('e2e')
