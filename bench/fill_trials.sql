-- Fills the database up to {trials} trials with copies of one, for bench/farm_scale.py. A tenth go
-- to the tasks that are there, and the rest to new ones.
create temporary table real_tasks as select array_agg(key) as keys from tasks;

insert into tasks
select md5(n::text), text || '# ' || n
from (select text from tasks limit 1) as one, generate_series(0, {trials} / 100) as n;

insert into winners
select md5(n::text), target, device, generator, schedule, decisions, default_ms, best_ms
from (select * from winners limit 1) as one, generate_series(0, {trials} / 100) as n;

insert into trials
  (id, job, task, target, device, generator, schedule, decisions, final, worker, outcome, reason,
   samples_ms, holder_samples_ms, versus_default, cold_weights)
select n, job,
       case when n % 10 = 0 then keys[1 + n / 10 % cardinality(keys)] else md5((n / 100)::text) end,
       target, device, generator, schedule, decisions, final, worker, outcome, reason,
       samples_ms, holder_samples_ms, versus_default, cold_weights
from (select * from trials limit 1) as one, real_tasks,
     generate_series(1, {trials} - (select count(*)::integer from trials)) as n;

analyze;
checkpoint;
