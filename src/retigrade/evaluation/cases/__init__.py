"""From labelled photographs and what the models say of them to a table of predictions."""
