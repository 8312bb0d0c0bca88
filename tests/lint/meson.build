lint = {'env': {'BUILD': meson.project_build_root()}, 'timeout': 900}

foreach check : ['collective_ends', 'format', 'opening_comments', 'python', 'shell']
  test('lint' / check, find_program(check + '.sh'), suite: 'lint', kwargs: lint)
endforeach
foreach check : ['circles', 'library_contents']
  test(
    'lint' / check, find_program(check + '.sh'), suite: 'lint', kwargs: lint,
    depends: [archives['sim'], flitway, libflitway, mpi.found() ? libflitway_mpi : []],
  )
endforeach
test('lint/layers', find_program('layers.sh'), args: libraries, suite: 'lint', kwargs: lint)

# These two keep every CPU busy.
lint += {'is_parallel': false, 'priority': -1}
test('lint/tidy', find_program('tidy.sh'), suite: 'lint', kwargs: lint)
test('lint/analyzer', find_program('analyzer.sh'), suite: 'analyzer', verbose: true, kwargs: lint)
