"""Reading poems: finding their lines, words and parallelism. No torch."""
