select name, role, public_key from tunefarm.keys where farm = $1 and revoked_at is null;
