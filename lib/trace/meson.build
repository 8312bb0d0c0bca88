sources = files('capture_writer.c', 'output_file.c')
uses = ['base', 'ualink']
