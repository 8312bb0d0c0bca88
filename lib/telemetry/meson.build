sources = files(
  'csv.c', 'drawing.c', 'history.c', 'latency.c', 'layout.c', 'page.c', 'sampler.c', 'telemetry.c',
  'timeline.c', 'topology.c',
)
uses = ['dataplane', 'mgmt']
external = [libm, threads]

style = fs.read('page.css').replace('\\', '\\\\').replace('\r', '').replace('\n', '\\n')
style_header = configuration_data()
style_header.set_quoted('PAGE_STYLE', style)
configure_file(output: 'page_style.h', configuration: style_header)
