insert into tunefarm.blobs (name, part, size, bytes) values ($1, $2, $3, $4)
on conflict (name, part) do update set (size, bytes, wanted_at) = ($3, $4, now());
