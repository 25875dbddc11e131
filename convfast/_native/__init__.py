"""The compiled modules. Folders here are built once per vector target; see `convfast._engine.targets`."""
