"""What a run is made of. Each package has a `recipe` module, whose `RECIPE` is its class."""
