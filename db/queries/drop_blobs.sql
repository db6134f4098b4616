-- A job that may go on keeps its own, and a winner its object file.
with stale as (
  select name from tunefarm.blobs group by name having max(wanted_at) < now() - interval '10 min'
  except
  select substr(decisions, 8) from tunefarm.winners where starts_with(decisions, 'object='))
delete from tunefarm.blobs
where name in (
  select name from stale
  where not exists (select from tunefarm.jobs
                    where state in ('running', 'set_aside')
                      and (detached or updated_at > now() - interval '1 hour')
                      and starts_with(program, 'kernel ') and strpos(program, stale.name) > 0));
