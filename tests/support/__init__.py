"""What tests, GUI scenarios and benchmarks share."""
