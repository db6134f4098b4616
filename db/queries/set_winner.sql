-- $9 is the schedule that this one beat. If another job has replaced that in the meantime, the two
-- were never timed together, so the bigger gain over the default stays.
insert into tunefarm.winners as stored
  (task, target, device, generator, schedule, decisions, default_ms, best_ms)
values ($1, $2, $3, $4, $5, $6, $7, $8)
on conflict (task, target, device) do update
set (generator, schedule, decisions, default_ms, best_ms, won_at) = ($4, $5, $6, $7, $8, now())
where stored.schedule = $9
   or excluded.best_ms / excluded.default_ms < stored.best_ms / stored.default_ms;
