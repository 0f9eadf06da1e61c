"""Each job's report: one HTML file that needs no network. `jobs` has a function for each."""
