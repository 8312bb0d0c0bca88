sources = files(
  'control_server.c', 'control_socket.c', 'dpdk_telemetry.c', 'event_log.c', 'http.c',
  'live_capture.c', 'manager.c', 'metrics.c', 'notify.c', 'pause.c', 'reload_plan.c', 'report.c',
  'report_json.c', 'report_text.c', 'request.c', 'spool.c', 'text.c', 'verb_deeds.c', 'verb_load.c',
  'verb_paths.c', 'verb_reload.c', 'verb_state.c', 'view.c',
)
uses = ['config', 'dataplane']
external = [jansson, microhttpd, threads, zlib]
