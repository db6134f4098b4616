-- $10 is the schedule that this one beat. If another has replaced that in the meantime, the two
-- were never timed together. Then a search goes before none, and a job's times before an import's;
-- or else the bigger gain over the default stays.
insert into tunefarm.winners as stored
  (task, target, device, generator, schedule, decisions, default_ms, best_ms, searched)
values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
on conflict (task, target, device) do update
set (generator, schedule, decisions, default_ms, best_ms, searched, imported, won_at)
  = ($4, $5, $6, $7, $8, $9 or (stored.searched and stored.schedule = $5), false, now())
where stored.schedule = $10 or not stored.searched
   or $9 and (stored.imported
              or excluded.best_ms / excluded.default_ms < stored.best_ms / stored.default_ms);
