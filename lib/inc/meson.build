sources = files(
  'engine/buffers.c', 'engine/engine.c', 'engine/job.c', 'engine/job_data.c', 'engine/job_join.c',
  'engine/job_links.c', 'engine/port.c', 'engine/receive.c', 'member/arguments.c', 'member/call.c',
  'member/call_ring.c', 'member/call_switch.c', 'member/dispatch.c', 'member/generation.c',
  'member/group.c', 'member/member.c', 'member/outbox.c', 'member/planes.c', 'member/ring_data.c',
  'member/stripe.c', 'member/target.c', 'member/tunnels.c', 'protocol.c', 'tree.c', 'tunnel.c',
)
uses = ['endpoint', 'security']
