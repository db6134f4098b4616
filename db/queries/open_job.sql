insert into tunefarm.jobs
  (id, name, program, extraction, target, device, budget_seconds, max_trials, seed)
values ($1, $2, $3, $4, $5, $6, nullif($7::float8, 0), nullif($8::bigint, 0), $9)
on conflict (id) do update set state = 'running'
returning spent_seconds;
