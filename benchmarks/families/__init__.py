"""One module for each family of cases. Each has a `cases()` generator of `benchmarks.harness.Case`."""
