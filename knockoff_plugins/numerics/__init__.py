"""A toolbox for plugin authors: s solvers, covariance models, lasso paths. Import the module you need."""
