"""The engine: from a public function's arguments to its result.

Its folders are its phases, and each imports only from those before it and from `convfast._native`:
core, runtime, compiler, ops, frontend. `docs/architecture.md` follows one call through them.
"""
