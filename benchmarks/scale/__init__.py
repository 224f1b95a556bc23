"""How compile time and memory grow with a model."""
