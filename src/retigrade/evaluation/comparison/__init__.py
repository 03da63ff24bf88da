"""Set the folders of evaluations and training runs side by side."""
