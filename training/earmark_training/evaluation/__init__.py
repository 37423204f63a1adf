"""Scores a model through the `earmark` command, on the held-out folders of a corpus."""
