stress = {'env': {'FLITWAY': flitway.full_path()}, 'is_parallel': false, 'timeout': 300}
test('stress/threads', find_program('threads.sh'), depends: flitway, suite: 'threads', kwargs: stress)

# These run only when they are asked for, with their length in --test-args.
stress += {'suite': 'manual', 'timeout': 0, 'verbose': true}
test('stress/soak', find_program('soak.sh'), depends: flitway, kwargs: stress)
test('stress/kill', process_chaos, args: flitway, kwargs: stress)
test('stress/pods', pod_sweep, args: ['--shrink', '--keys', 'never'], kwargs: stress)
test(
  'stress/keyed_pods', pod_sweep, args: ['--shrink', '--keys', 'always', '--seed', '10000000'],
  kwargs: stress,
)
