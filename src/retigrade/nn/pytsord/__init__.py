"""PyT-SORD++, one module for each part of the paper's Section 3."""
