"""Camera files: intrinsics, poses, and groups of views."""
