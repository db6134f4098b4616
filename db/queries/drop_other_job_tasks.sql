-- A job that comes back may find another plan, and so have other tasks.
delete from tunefarm.job_tasks
where job = $1 and task is distinct from ($2::text[])[position + 1];
