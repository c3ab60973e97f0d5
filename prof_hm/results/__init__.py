"""The problem that was posed, and the files of each result: saving beside loading."""
