"""MPEG's evaluation: its lists, its logs and its command line."""
