-- Clients break the tie in the same way, so it must not depend on the database's locale.
select model, target, device, source, text, job is null, place
from tunefarm.plans
where model = $1 and target = $2
order by device <> $3, device collate "C"
limit 1;
