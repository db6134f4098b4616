insert into tunefarm.labels (label, target, device, schedule, decisions, best_ms)
values ($1, $2, $3, $4, $5, $6)
on conflict (label, target, device) do update
  set (schedule, decisions, best_ms, set_at) = ($4, $5, $6, now());
