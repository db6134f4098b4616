-- Times from an older code generator, from an import or from the emulator say little. A label
-- gives what it was last set to.
with found as (
  select task, target, device, generator, schedule, decisions, default_ms, best_ms,
         searched, imported, null::timestamptz as set_at
  from tunefarm.winners where task = any($1::text[]) and searched
  union all
  select label, target, device, 0, schedule, decisions, best_ms, best_ms, true, false, set_at
  from tunefarm.labels where label = any($1::text[]))
select distinct on (task)
       task, target, device, generator, schedule, decisions, default_ms, best_ms,
       searched, imported
from found
where target = $2 and (device = $3 or $3 = '' and not starts_with(device, 'tunefarm emulator'))
order by task, set_at desc, imported, generator desc, best_ms, device;
