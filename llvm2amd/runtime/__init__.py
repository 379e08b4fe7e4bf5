"""The host's side of a launch: arguments, printf and the choice of device."""
