-- A client that submits again brings its job back, unless somebody cancelled it. A detached job has
-- no such client, so that would be a late copy of the first request.
insert into tunefarm.jobs as stored
  (id, name, program, is_one_task, target, device, budget_seconds, max_trials, seed, farm, owner,
   priority, detached, only_tasks, learns, source, dims, number)
values ($1, $2, $3, $4, $5, $6, nullif($7::float8, 0), nullif($8::bigint, 0), $9, $10, $11,
        $12, $13, $14, $15, $16, $17,
        -- A job that comes back must not use up a number.
        coalesce((select number from tunefarm.jobs where id = $1),
                 nextval('tunefarm.jobs_number_seq')))
on conflict (id) do update
set state = case when stored.detached or stored.state = 'cancelled' then stored.state
                 else 'running' end,
    owner = $11
where stored.owner in ($11, '') and (stored.program, stored.target) = ($3, $5)
returning number, state, device, note, trials, failures, spent_seconds;
