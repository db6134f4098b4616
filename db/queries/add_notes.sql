insert into tunefarm.notes (shelf, text) select $1, unnest($2::text[]) on conflict do nothing;
