"""From low IR to machine instructions with registers assigned."""
