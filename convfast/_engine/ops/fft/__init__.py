"""Correlation by FFT: the choice of tiles, and the stage that joins `_native/fft` to a schedule's arrays."""
