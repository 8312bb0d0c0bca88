unit_tests = [
  'collective_faults', 'expected_failures', 'lossless', 'nodes', 'schedule', 'sharing', 'trouble',
]
helpers = files('run.c', '../chaos/random_pod.c', '../config/pods.c', '../config/round_trip.c')
uses = ['config', 'mgmt']

# This one breaks parts of the library, which the shipped program has no means to do.
wraps = []
foreach symbol : [
  'fw_accelerator_begin_by', 'fw_accelerator_submit', 'fw_block_order_admit', 'fw_rx_credits_restart',
  'fw_member_start', 'fw_replay_go_back', 'fw_dedup_table_enter', 'fw_dedup_table_serve',
]
  wraps += '-Wl,--wrap=' + symbol
endforeach
chaos_test = executable(
  'sim_chaos_test', 'chaos_test.c', '../config/pods.c', '../config/round_trip.c', link_args: wraps,
  dependencies: [cmocka, libs['sim'], libs['config']], include_directories: tests_root,
)
test('sim/chaos', chaos_test, suite: 'unit', env: test_env, timeout: 120)
