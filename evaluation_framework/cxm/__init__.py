"""cdva-cxm: the command line and the logs of MPEG's reference software."""
