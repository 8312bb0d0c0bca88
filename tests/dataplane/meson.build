unit_tests = [
  'core', 'doorbell', 'eal_arguments', 'frames', 'placement', 'shared_link', 'shared_queue', 'wiring',
]
helpers = files('star.c')
