select to_json(report)
from (
  select summary.*,
    (select coalesce(json_agg(listed order by position), '[]')
     from (select position, task as key, summary, weight, flops, default_ms, best_ms, trials, note,
                  default_decisions, default_schedule, decisions, schedule
           from tunefarm.job_tasks where job = summary.id::bigint) as listed) as tasks,
    (select coalesce(json_agg(point order by seconds), '[]')
     from (select spent_seconds as seconds, best_ms
           from tunefarm.job_progress where job = summary.id::bigint) as point) as progress,
    -- Reasons that differ only in their numbers count as one.
    (select coalesce(json_agg(kind order by count desc, reason), '[]')
     from (select outcome, count(*), min(reason) as reason
           from tunefarm.trials where job = summary.id::bigint and outcome <> 'ok'
           group by outcome, regexp_replace(reason, '[-0-9.]+', '', 'g')
           order by count desc limit 20) as kind) as reasons
  from tunefarm.job_summaries as summary
  where job = $1) as report;
