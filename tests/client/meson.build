unit_tests = ['regions']

# The programs that tests/e2e/client_test.sh and mpi_test.sh run against a switch.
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
if mpi.found()
  client_programs += [executable('mpi_cases', 'mpi_cases.c', dependencies: [mpi, threads]), libflitway_mpi]
endif
