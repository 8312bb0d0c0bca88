sources = files(
  'arguments.c', 'engine/engine.c', 'engine/job.c', 'engine/job_buffers.c', 'engine/job_data.c',
  'engine/job_links.c', 'engine/keys.c', 'engine/messages.c', 'engine/port.c', 'member/call.c',
  'member/call_ring.c', 'member/call_switch.c', 'member/generation.c', 'member/group.c',
  'member/guard.c', 'member/history.c', 'member/member.c', 'member/recall.c', 'member/ring_data.c',
  'member/standing.c', 'member/stripe.c', 'member/target.c', 'protocol.c', 'route.c', 'tree.c',
  'tunnel.c',
)
uses = ['endpoint', 'security']
