"""From a trait to its loci: search for signals, gather each one's region, and narrow it."""
