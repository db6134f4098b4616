-- The lock keeps a takeover waiting until this transaction ends, and lets a renewal through.
select epoch from tunefarm.leaders where epoch = $1 for key share;
