update tunefarm.jobs set openings = 0, device = $2 where id = $1;
