sources = files('collective.c', 'driver.c', 'group.c', 'node.c', 'request.c', 'status.c', 'transfer.c')
uses = ['config', 'dataplane', 'inc']
external = [declare_dependency(include_directories: public_header), libm]

# libflitway-mpi.so, which uses only flitway.h.
mpi_sources = files('mpi_move.c', 'mpi_reduce.c', 'mpi_session.c')
