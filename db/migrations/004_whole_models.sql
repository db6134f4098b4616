alter table tunefarm.jobs
  add column learns boolean not null default true,  -- Its search is guided by a ranking model.
  -- The whole model's latency with the defaults and with the winners, if it was timed.
  add column model_default_ms double precision,
  add column model_best_ms double precision;

create index on tunefarm.winners (target, device, won_at);

create or replace view tunefarm.job_summaries as
select number as job, id::text, name, owner, priority, detached, target, device,
       case when forsaken and not detached then 'set_aside' else state end as state,
       case when forsaken and detached then 'waiting for its farm, which is down or has new keys'
            when forsaken then 'its command has gone'
            else note end as note,
       budget_seconds, max_trials, spent_seconds, trials, failures,
       totals.default_ms, totals.best_ms, peak_gflops, created_at, model_default_ms, model_best_ms
from tunefarm.jobs,
     lateral (select state = 'running' and updated_at < now() - interval '30 s' as forsaken) as age,
     lateral (select sum(weight * default_ms) as default_ms, sum(weight * best_ms) as best_ms
              from tunefarm.job_tasks where job = id) as totals;
