"""The mesh, its topology, simplification and symmetries."""
