"""The parts of `run.py`. Each measures one thing, and prints it as Markdown."""
