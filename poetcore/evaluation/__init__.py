"""Measures a bundle. Nothing here is loaded to write a poem."""
