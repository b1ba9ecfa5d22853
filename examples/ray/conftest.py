"""Both runtimes report their use to their makers. This stops that, before either is imported."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO uses a stub when this package cannot be imported.
sys.modules["openvino_telemetry"] = None
