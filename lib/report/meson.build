sources = files(
  'history.c', 'json.c', 'page/drawing.c', 'page/latency.c', 'page/page.c', 'page/timeline.c',
  'page/topology.c', 'report.c', 'report_text.c', 'sampler.c', 'telemetry.c', 'text.c',
)
uses = ['scenario']
external = [jansson, libm, threads]

style = fs.read('page/page.css').replace('\\', '\\\\').replace('\r', '').replace('\n', '\\n')
style_header = configuration_data()
style_header.set_quoted('PAGE_STYLE', style)
configure_file(output: 'page_style.h', configuration: style_header)
