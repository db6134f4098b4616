insert into tunefarm.job_tasks
  (job, position, task, summary, weight, flops, default_schedule, default_decisions, schedule,
   decisions)
values ($1, $2, $3, $4, $5, $6, $7, $8, $7, $8)
on conflict do nothing;
