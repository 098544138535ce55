"""Where the parts are in a photo."""
