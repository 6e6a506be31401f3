"""Turns a faulty poem into the nearest regular one."""
