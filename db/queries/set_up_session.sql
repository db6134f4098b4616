-- A trial is acknowledged when its commit returns, so that must mean it is on the disk.
set synchronous_commit = on;
set client_min_messages = error;
set client_encoding = 'UTF8';
set extra_float_digits = 1;
