pod_sweep = executable(
  'pod_sweep', 'pod_sweep.c', 'random_pod.c', dependencies: [libs['sim'], libs['config']],
  include_directories: tests_root, override_options: test_options,
)
test('chaos/pod_sweep', pod_sweep, suite: 'unit', env: test_env, timeout: 600)
