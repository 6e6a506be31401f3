"""Builds a bundle from the corpus. Nothing here is loaded to write a poem."""
