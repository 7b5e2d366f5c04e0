"""The user's matrix: checked, named, and prepared through views that copy nothing."""
