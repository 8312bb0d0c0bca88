sources = files(
  'array_read.c', 'array_write.c', 'average.c', 'element.c', 'kernel_avx2.c',
  'kernel_avx512.c', 'kernel_scalar.c', 'npy.c', 'reduce.c', 'types.c',
)
uses = ['base']
