-- Times from an older code generator, or from the emulator, say little.
select distinct on (task) task, target, device, generator, schedule, decisions, default_ms, best_ms
from tunefarm.winners
where task = any($1::text[]) and target = $2
  and (device = $3 or $3 = '' and not starts_with(device, 'tunefarm emulator'))
order by task, generator desc, best_ms, device;
