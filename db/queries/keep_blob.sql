update tunefarm.blobs set wanted_at = now() where name = $1 returning part;
