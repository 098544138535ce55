"""One function per workflow rule, from files to files."""
