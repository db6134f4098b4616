-- The trials of kernels of the same name, at other sizes, on other devices or before an edit.
with settings as (
  select task, target, device, generator, row_number() over (order by won_at desc) as place
  from tunefarm.winners join tunefarm.tasks on key = task
  where split_part(tunefarm.label_of(text), '@', 1) = split_part(tunefarm.label_of($1), '@', 1)
    and searched and (task, target, device) <> ($2, $3, $4)
    and (device = $4 or not starts_with(device, 'tunefarm emulator'))
  order by place limit 6)
select place, decisions, versus_default
from settings,
     lateral (select decisions, versus_default, recorded_at from tunefarm.trials as trial
              where (trial.task, trial.target, trial.device, trial.generator)
                  = (settings.task, settings.target, settings.device, settings.generator)
                and not disturbed
              order by versus_default nulls last limit 20000) as sample
order by place, recorded_at;
