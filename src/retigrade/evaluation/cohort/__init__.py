"""The labelled photographs of a study: who is in it, and which rows are left out."""
