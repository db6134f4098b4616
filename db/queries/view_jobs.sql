select json_build_object('jobs', coalesce(json_agg(summary order by job desc), '[]'))
from tunefarm.job_summaries as summary
where job in (select number from tunefarm.jobs order by number desc limit 100)
   or job in (select number from tunefarm.jobs where state = 'running');
