"""OpenVINO without telemetry. Import it from here, and before anything that imports it."""

import sys

# With its telemetry package out of reach, OpenVINO (and NNCF) sends nothing and writes no files.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402

__all__ = ["CORE", "ov"]

CORE = ov.Core()
"""The only one, never freed. On Linux each Core lends a signal stack to the thread that first
compiles with it. If another thread frees the Core, as the garbage collector may, or two are freed
out of order, that stack is unmapped while still in use, and the next Ctrl-C is a segfault.
"""
