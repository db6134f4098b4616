-- Times from an older code generator, from an import or from the emulator say little. A user's
-- kernel may be asked for by its label, which stands for the one of that label that won last.
with asked as (
  select name, name as key, false as is_label from unnest($1::text[]) as name
  union all
  select name, key, true
  from unnest($1::text[]) as name
    join tunefarm.tasks on split_part(tunefarm.label_of(text), '@', 1) = split_part(name, '@', 1)
  where tunefarm.label_of(text) = name and strpos(name, '@') > 0)
select distinct on (name)
       name, target, device, generator, schedule, decisions, default_ms, best_ms,
       searched, imported
from asked join tunefarm.winners on task = key
where target = $2 and searched
  and (device = $3 or $3 = '' and not starts_with(device, 'tunefarm emulator'))
order by name, case when is_label then won_at end desc, imported, generator desc, best_ms, device;
