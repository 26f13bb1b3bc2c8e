"""Find the lattice in a micrograph and measure every site. Arrays in, arrays out."""
