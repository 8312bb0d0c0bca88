test('packaging/install', find_program('install.sh'), suite: 'manual', timeout: 0, verbose: true)
