"""or-gym's online packing of virtual machines."""
