update tunefarm.jobs set openings = openings + 1 where id = $1 returning openings;
