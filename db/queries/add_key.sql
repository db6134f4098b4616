-- A key that is known stays as it is, so one that is revoked is never admitted again.
insert into tunefarm.keys (farm, name, role, public_key) values ($1, $2, $3, $4)
on conflict do nothing;
