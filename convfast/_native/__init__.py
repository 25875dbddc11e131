"""The arithmetic. Folders are built once per vector target; see `convfast._engine.runtime.targets`."""
