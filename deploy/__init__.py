"""Makes packages of the build."""
