select convert_to(size::text, 'UTF8'), bytes from tunefarm.blobs where name = $1 and part = $2;
