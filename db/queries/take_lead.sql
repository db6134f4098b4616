-- $3 is the epoch that has lapsed. Of several standbys, only the first still finds it there.
insert into tunefarm.leaders as stored (farm, epoch, holder, renewed_at)
select $1, nextval('tunefarm.epochs'), $2, clock_timestamp()
where not exists (select from tunefarm.leaders where farm = $1 and epoch <> $3)
on conflict (farm) do update
set (epoch, holder, renewed_at) = (excluded.epoch, excluded.holder, excluded.renewed_at)
where stored.epoch = $3
returning epoch;
