"""Looking at a table without changing it: loading, sorting, profiling and remembering."""
