"""`reconcile init`: the files of a new project, and a pipeline for any project."""
