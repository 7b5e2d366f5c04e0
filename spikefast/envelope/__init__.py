"""Does the noise law fit? The psi envelope, and a test built on it."""
