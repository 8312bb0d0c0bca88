executable('hello', 'hello.c', include_directories: public_header, link_with: libflitway)
