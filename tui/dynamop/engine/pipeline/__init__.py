"""Sources, steps and sinks, and the runner that moves pages between them."""
