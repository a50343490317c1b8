"""The hidden Markov model of haplotypes, as in fastPHASE (Scheet and Stephens 2006), and its knockoffs."""
