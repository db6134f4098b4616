delete from tunefarm.plans where place = $1 returning model;
