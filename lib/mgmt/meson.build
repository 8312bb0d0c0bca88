sources = files(
  'commands/actions.c', 'commands/capture.c', 'commands/load.c', 'commands/paths.c',
  'commands/reload.c', 'commands/request.c', 'commands/state.c', 'control_server.c',
  'control_socket.c', 'dpdk_telemetry.c', 'http.c', 'manager.c', 'metrics.c', 'reload_plan.c',
  'state.c', 'view.c',
)
uses = ['config', 'dataplane', 'report']
external = [jansson, microhttpd, systemd, threads, zlib]
