update tunefarm.keys set revoked_at = coalesce(revoked_at, now())
where farm = $1 and name = $2
returning name;
