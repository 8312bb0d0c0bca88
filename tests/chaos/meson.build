pod_sweep = executable(
  'pod_sweep', 'pod_sweep.c', 'random_pod.c', dependencies: [libs['sim'], libs['config']],
  include_directories: tests_root, override_options: test_options,
)
test('chaos/pod_sweep', pod_sweep, suite: 'unit', env: test_env, timeout: 600)
# In these pods, a member restarts while others fetch a small result from it.
foreach seed : ['7359', '11861']
  test(
    'chaos/pod_' + seed, pod_sweep, args: ['--seed', seed, '--seeds', '1'], suite: 'unit',
    env: test_env,
  )
endforeach

# tests/e2e/process_chaos_test.sh runs it.
process_chaos = executable(
  'process_chaos', 'process_chaos.c', 'flow.c', 'group.c', 'processes.c', 'random_pod.c', 'rank.c',
  link_with: libflitway, dependencies: [libs['base'], jansson, threads],
  include_directories: [tests_root, public_header], override_options: test_options,
)
broken_library = shared_module(
  'broken_library', 'broken_library.c', name_prefix: '', link_with: libflitway,
  include_directories: public_header, override_options: test_options,
)
