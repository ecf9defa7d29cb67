"""Options, errors, reports and HTTP, shared by sources and sinks."""
