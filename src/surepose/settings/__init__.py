"""Every setting, with its type and its default. config/README.md explains them."""
