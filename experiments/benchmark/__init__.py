"""Speed, memory and accuracy, measured for docs/benchmarks.md."""
