executable('hello', 'hello.c', include_directories: public_header, link_with: libflitway)
if mpi.found()
  executable('mpi_bench', 'mpi_bench.c', dependencies: mpi)
endif
