sources = files('report.c', 'report_json.c', 'report_text.c')
uses = ['fabric']
external = [jansson]
