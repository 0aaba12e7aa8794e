"""Heights and displacements from unwrapped phase."""
