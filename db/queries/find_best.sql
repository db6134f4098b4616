-- Times from an older code generator, from an import or from the emulator say little.
select distinct on (task)
       task, target, device, generator, schedule, decisions, default_ms, best_ms,
       searched, imported
from tunefarm.winners
where task = any($1::text[]) and target = $2 and searched
  and (device = $3 or $3 = '' and not starts_with(device, 'tunefarm emulator'))
order by task, imported, generator desc, best_ms, device;
