select json_build_object('keys', coalesce(json_agg(listed order by created_at, name), '[]'))
from (select name, role, public_key, created_at, revoked_at
      from tunefarm.keys where farm = $1) as listed;
