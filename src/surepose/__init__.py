"""6D object pose from a CAD mesh and an RGB photo, with an error bound that holds."""
