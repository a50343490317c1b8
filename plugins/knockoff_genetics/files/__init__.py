"""Files: genotypes, phenotypes, summary statistics and prepared panels."""
