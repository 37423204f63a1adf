"""Trains and exports Earmark's models."""
