"""One run on several devices and nodes.

The first process leads: it does all that a single process would, and hands each model's training to
the others as a job. They follow: they read no table and write no file.
"""
