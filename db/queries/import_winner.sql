-- The two were never timed together, so the newer code generator stays, or else the bigger gain.
insert into tunefarm.winners as stored
  (task, target, device, generator, schedule, decisions, default_ms, best_ms)
values ($1, $2, $3, $4, $5, $6, $7, $8)
on conflict (task, target, device) do update
set (generator, schedule, decisions, default_ms, best_ms, won_at) = ($4, $5, $6, $7, $8, now())
where (excluded.generator, stored.best_ms / stored.default_ms)
    > (stored.generator, excluded.best_ms / excluded.default_ms)
returning task;
