class Error(Exception):
    """A package or a call was refused, or a run failed."""


class CompileError(Error):
    """The `rocm-graph` command refused or failed."""
