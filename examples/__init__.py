"""Programs that show how tunefarm is used."""
