"""Finding a mesh's symmetries from its shape and colours."""
