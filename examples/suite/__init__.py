"""Small real tasks on which policies meet the tuned unpruned run. `make compare` runs them.

Each task is one call of `billhook.compare`, which keeps its runs, table and report in a folder of
build/compare. To add a task, add an entry to tasks.py. To compare on a training loop of your own,
call `billhook.compare` yourself, as __main__.py does.
"""
