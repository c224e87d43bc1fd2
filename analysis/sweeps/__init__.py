"""The reports of sweeps, and of the regressions that they find."""
