select json_build_object('jobs', coalesce(json_agg(summary order by job desc), '[]'))
from tunefarm.job_summaries as summary
where job = any(array(
  (select number from tunefarm.jobs order by number desc limit 100)
  union
  select number from tunefarm.jobs
  where state = 'running' and (detached or updated_at > now() - interval '30 s')));
