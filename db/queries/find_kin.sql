-- The winners of other tasks, and a sample of their trials: of those that differ from the job's
-- only in their numbers, and of those that were tuned last.
with others as not materialized (
  select task, decisions as winner, won_at from tunefarm.winners
  where target = $2 and device = $3 and task <> all($1::text[])),
kin as (
  (select task, winner from others join tunefarm.tasks on key = task
   where tunefarm.family_of(text) in
     (select tunefarm.family_of(text) from tunefarm.tasks where key = any($1::text[]))
   order by won_at desc limit 20)
  union
  (select task, winner from others order by won_at desc limit 8))
select text, winner, decisions, versus_default
from kin
  join tunefarm.tasks on key = kin.task,
  lateral (select decisions, versus_default, recorded_at from tunefarm.trials
           where task = kin.task and target = $2 and device = $3 and generator = $4
             and outcome = 'ok'
           order by md5(decisions) limit 80) as sample
order by key, recorded_at;
