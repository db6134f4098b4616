-- Other tasks: those that differ from the job's only in their numbers, a few of each family, and
-- those that were tuned last. Each has a sample of its trials.
with others as not materialized (
  select task, won_at, best_ms < default_ms as has_gained
  from tunefarm.winners
  where target = $2 and device = $3 and task <> all($1::text[]) and searched),
kin as (
  (select task from others join tunefarm.tasks on key = task
   where tunefarm.family_of(text) in
     (select tunefarm.family_of(text) from tunefarm.tasks where key = any($1::text[]))
   order by has_gained desc,
     row_number() over (partition by tunefarm.family_of(text) order by has_gained desc, won_at desc)
   limit 20)
  union
  (select task from others order by won_at desc limit 8))
select text, decisions, schedule, versus_default
from kin
  join tunefarm.tasks on key = kin.task,
  lateral (select decisions, schedule, versus_default, recorded_at from tunefarm.trials
           where task = kin.task and target = $2 and device = $3 and generator = $4
             and outcome = 'ok' and not disturbed
           order by md5(decisions) limit 80) as sample
order by key, recorded_at;
