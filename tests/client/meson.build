unit_tests = ['intervals', 'regions']

# The programs that tests/e2e/client*_test.sh and mpi_test.sh run against a switch.
client_programs = [
  executable(
    'library_cases', 'library_cases.c', 'library_faults.c', 'library_pod.c', 'library_return.c',
    include_directories: public_header, link_with: libflitway,
    dependencies: [cmocka, libm, threads],
  ),
  executable(
    'loop_rank', '../inc/loop_rank.c', include_directories: public_header, link_with: libflitway,
  ),
]
foreach program : ['library_buffers', 'library_host', 'library_stalls']
  client_programs += executable(
    program, program + '.c', 'library_pod.c',
    include_directories: public_header, link_with: libflitway, dependencies: [cmocka, threads],
  )
endforeach
client_programs += executable(
  'library_memory', 'library_memory.c', 'library_pod.c',
  link_whole: archives['client'], dependencies: [cmocka, libs['client']],
  link_args: [
    client_link_args, '-Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=posix_memalign',
    '-Wl,--wrap=vasprintf,--wrap=mmap64,--wrap=munmap',
  ],
)
client_programs += visitor
if mpi.found()
  client_programs += executable('mpi_cases', 'mpi_cases.c', dependencies: [mpi, threads])
  client_programs += [libflitway_mpi, bench_mpi_rank]
endif
