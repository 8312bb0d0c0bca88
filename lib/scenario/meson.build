sources = files(
  'faults.c', 'participant.c', 'results.c', 'run.c', 'runner.c', 'scheduler.c',
  'traces/outcome.c', 'traces/packet_player.c', 'traces/player.c', 'traces/raw_player.c',
  'traces/request_player.c', 'traces/resends.c', 'traces/trace_file.c',
  'traces/traces.c', 'workloads/agent.c', 'workloads/atomic.c', 'workloads/collective.c',
  'workloads/payload.c', 'workloads/read.c', 'workloads/sender.c', 'workloads/trace.c',
  'workloads/write.c',
)
uses = ['runtime', 'workload']
