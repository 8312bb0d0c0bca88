cmocka = dependency('cmocka')
tests_root = include_directories('.')
# Tests that read the reference material skip when it is not beside the checkout.
test_env = {
  'FLITWAY_SHARED': meson.project_source_root() / '..' / 'shared',
  'FLITWAY_SOURCE': meson.project_source_root(),
}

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
  support = []
  if helpers.length() > 0
    support = static_library(
      name + '_helpers', helpers, dependencies: needs, include_directories: tests_root,
    )
  endif
  foreach unit : unit_tests
    program = executable(
      '@0@_@1@_test'.format(name, unit), name / unit + '_test.c',
      dependencies: needs, link_with: support, include_directories: tests_root,
    )
    test(name / unit, program, suite: 'unit', env: test_env, timeout: 120)
  endforeach
  foreach target : fuzzers
    source = name / target + '_fuzz.c'
    if get_option('fuzz')
      executable(
        target + '_fuzz', source, link_args: '-fsanitize=fuzzer',
        dependencies: needs, link_with: support, include_directories: tests_root,
      )
    else
      # Compiled in every build, so that warnings and clang-tidy cover it.
      static_library(target + '_fuzz', source, dependencies: needs, include_directories: tests_root)
    endif
  endforeach
endforeach

subdir('e2e')
