"""From a checked data set to a decision: settings, the fitted model, sampling and scoring."""
