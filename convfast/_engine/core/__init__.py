"""What every phase agrees on: the contract's numbers, the tuning constants, and the checks of arguments.

It also describes a call apart from its data: where windows lie (geometry), how arrays lie in memory (layout), and a
kernel's weights (factors).
"""
