"""Everything between the public functions and the compiled loops. See docs/architecture.md."""
