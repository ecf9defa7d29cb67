"""Writers that deliver the log to a destination."""
