"""The doors into the pipeline: the milter, the watcher and replay."""
