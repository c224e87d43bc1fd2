"""The catalog against figures that other programs computed. `make reference` runs them all."""
