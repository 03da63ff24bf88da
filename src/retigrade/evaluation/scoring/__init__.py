"""From a table of predictions to its metrics and their intervals."""
