"""Small helpers for lists of numbers."""
