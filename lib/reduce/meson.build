sources = files(
  'average.c', 'element.c', 'kernel_avx2.c', 'kernel_avx512.c', 'kernel_sse4.c', 'reduce.c',
  'types.c',
)
uses = ['base']
