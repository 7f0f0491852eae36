# `farpage run` uses these as well.
job_start_sources = files('inspect.c', 'launch.c', 'survey.c', 'text.c')
attach_sources = job_start_sources + files('agent.c', 'attachment.c', 'dispatch.c', 'fork.c',
  'membership.c', 'orders.c')
