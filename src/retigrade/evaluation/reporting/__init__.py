"""What an evaluation tells its reader: the warnings, the tables and the report."""
