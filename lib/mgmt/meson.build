sources = files(
  'command_actions.c', 'command_load.c', 'command_paths.c', 'command_reload.c', 'command_state.c',
  'control_server.c', 'control_socket.c', 'dpdk_telemetry.c', 'event_log.c', 'http.c',
  'live_capture.c', 'manager.c', 'metrics.c', 'notify.c', 'pause.c', 'reload_plan.c', 'request.c',
  'spool.c', 'view.c',
)
uses = ['config', 'dataplane', 'report']
external = [jansson, microhttpd, threads, zlib]
