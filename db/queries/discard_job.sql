update tunefarm.jobs set state = 'cancelled', note = 'cancelled by ' || $2
where number = $1 and (owner = $2 or $3)
  and (state = 'set_aside' or (state = 'running' and updated_at < now() - interval '30 s'))
returning number;
