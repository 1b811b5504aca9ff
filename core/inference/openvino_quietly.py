"""OpenVINO without telemetry. Import it from here, and before anything that imports it."""

import sys

# With its telemetry package out of reach, OpenVINO (and NNCF) sends nothing and writes no files.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402

__all__ = ["ov"]
