-- The latest import replaces an earlier one. It replaces what a job found if it has a newer code
-- generator, or claims a bigger gain. Whichever of the two has no place then waits for a race.
with entered as (
  insert into tunefarm.challengers (task, target, device, schedule, decisions)
  select $1, $2, $3, $5, $6
  union all
  select task, target, device, schedule, decisions from tunefarm.winners
  where (task, target, device) = ($1, $2, $3) and searched and schedule <> $5
  on conflict (task, target, device, md5(schedule)) do update set entered_at = now())
insert into tunefarm.winners as stored
  (task, target, device, generator, schedule, decisions, default_ms, best_ms, imported)
values ($1, $2, $3, $4, $5, $6, $7, $8, true)
on conflict (task, target, device) do update
set (generator, schedule, decisions, default_ms, best_ms, searched, imported, won_at)
  = ($4, $5, $6, $7, $8, true, true, now())
where not stored.searched
   or case when stored.imported
           then (stored.generator, stored.schedule, stored.default_ms, stored.best_ms)
             <> ($4, $5, $7, $8)
           else stored.schedule <> $5
            and (excluded.generator, stored.best_ms / stored.default_ms)
              > (stored.generator, excluded.best_ms / excluded.default_ms) end
returning task;
