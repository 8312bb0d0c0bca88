sources = files(
  'circuit.c', 'engine/buffers.c', 'engine/circuits.c', 'engine/engine.c', 'engine/job.c',
  'engine/job_data.c', 'engine/job_join.c', 'engine/job_links.c', 'engine/receive.c',
  'engine/tasks.c', 'layout.c', 'member/arguments.c', 'member/call.c', 'member/call_ring.c', 'member/call_switch.c',
  'member/circuits.c', 'member/dispatch.c', 'member/generation.c', 'member/group.c',
  'member/member.c', 'member/outbox.c', 'member/plan.c', 'member/ring_data.c', 'member/small.c',
  'member/stripe.c', 'member/target.c', 'protocol.c', 'tree.c', 'tunnel.c',
)
uses = ['endpoint', 'security']
