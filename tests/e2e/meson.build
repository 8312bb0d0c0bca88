# Every NAME_test.sh here is a test. Those that are named NAME_long_test.sh are in the suite "long".
scripts = run_command(
  'find', meson.current_source_dir(), '-name', '*_test.sh', '-printf', '%f\n', check: true,
).stdout().split()
bash = find_program('bash')
e2e_env = {'FLITWAY': flitway.full_path()}
foreach script : scripts
  name = 'e2e' / script.replace('_test.sh', '')
  e2e = {
    'args': files(script), 'timeout': 300,
    'depends': [flitway, libflitway, client_programs, process_chaos, broken_library],
  }
  suite = suite_of.get(name, name.endswith('_long') ? 'long' : 'e2e')
  test(name, bash, suite: suite, env: e2e_env, kwargs: e2e)
  declared += name
  if fs.read(script).contains('in_full')
    test(name + '_full', bash, suite: 'full', env: e2e_env + {'FLITWAY_SEED_PERCENT': '200'}, kwargs: e2e)
  endif
endforeach
