"""MPEG's evaluation: its lists, logs and measures, sets to run it on, cdva-evaluate and cdva-cxm."""
