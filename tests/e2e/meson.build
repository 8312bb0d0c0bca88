scripts = run_command(
  'find', meson.current_source_dir(), '-name', '*_test.sh', check: true,
).stdout().split('\n')
bash = find_program('bash')
foreach script : scripts
  if script != ''
    test(
      'e2e' / fs.stem(script).replace('_test', ''), bash, args: script,
      suite: 'e2e', env: {'FLITWAY': flitway.full_path()}, timeout: 300,
      depends: [flitway, libflitway, client_programs, process_chaos, broken_library],
    )
  endif
endforeach
