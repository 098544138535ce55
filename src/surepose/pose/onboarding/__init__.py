"""What is made once for each mesh."""
